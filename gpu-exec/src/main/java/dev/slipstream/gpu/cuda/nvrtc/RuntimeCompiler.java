package dev.slipstream.gpu.cuda.nvrtc;

import com.sun.jna.StringArray;
import dev.slipstream.gpu.cuda.CudaDriver;
import dev.slipstream.gpu.cuda.driver.DriverApi;
import dev.slipstream.gpu.cuda.driver.NvidiaLibraries;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.Optional;
import java.util.function.ToIntBiFunction;

/** Compiles CUDA source with NVRTC, which needs no GPU. Any thread may call it. */
public final class RuntimeCompiler {
  /** The system property that names NVRTC's file. */
  public static final String LIBRARY_PROPERTY = "slipstream.nvrtc.library";

  private final String name;
  private final long[] program = new long[1];

  private static final class LoadedNvrtc {
    static final Optional<String> FAILURE =
        NvidiaLibraries.bind(NvrtcApi.class, LIBRARY_PROPERTY, CudaDriver.placesOf("nvrtc"));
  }

  private RuntimeCompiler(String name) {
    this.name = name;
  }

  /** Why nothing can be compiled here; empty if NVRTC is installed. */
  public static Optional<String> whyUnavailable() {
    return LoadedNvrtc.FAILURE.map(
        cause ->
            "cannot load NVRTC (install it, or name its file with -D%s): %s"
                .formatted(LIBRARY_PROPERTY, cause));
  }

  /**
   * PTX for this compute capability and later ones. A driver older than NVRTC refuses it.
   *
   * @param name what the compiler's messages call the source
   */
  public static byte[] toPtx(String name, String source, int computeCapability)
      throws CompilationException {
    String architecture = "compute_" + computeCapability;
    byte[] terminated =
        new RuntimeCompiler(name)
            .compile(source, architecture, NvrtcApi::nvrtcGetPTXSize, NvrtcApi::nvrtcGetPTX);
    return Arrays.copyOf(terminated, terminated.length - 1);
  }

  /** Machine code for this compute capability, which any driver of NVRTC's major version loads. */
  public static byte[] toCubin(String name, String source, int computeCapability)
      throws CompilationException {
    String architecture = "sm_" + computeCapability;
    return new RuntimeCompiler(name)
        .compile(source, architecture, NvrtcApi::nvrtcGetCUBINSize, NvrtcApi::nvrtcGetCUBIN);
  }

  private byte[] compile(
      String source,
      String architecture,
      ToIntBiFunction<Long, long[]> size,
      ToIntBiFunction<Long, byte[]> content)
      throws CompilationException {
    Optional<String> obstacle = whyUnavailable();
    if (obstacle.isPresent()) {
      throw new CompilationException("cannot compile " + name + ": " + obstacle.get());
    }
    byte[] text = (source + "\0").getBytes(StandardCharsets.UTF_8);
    check(NvrtcApi.nvrtcCreateProgram(program, text, name, 0, 0, 0), "nvrtcCreateProgram", "");
    try {
      String[] options = {"--gpu-architecture=" + architecture};
      int status =
          NvrtcApi.nvrtcCompileProgram(program[0], options.length, new StringArray(options));
      String log =
          DriverApi.text(read(NvrtcApi::nvrtcGetProgramLogSize, NvrtcApi::nvrtcGetProgramLog));
      check(status, "nvrtcCompileProgram for " + architecture, "\n" + log.strip());
      return read(size, content);
    } finally {
      check(NvrtcApi.nvrtcDestroyProgram(program), "nvrtcDestroyProgram", "");
    }
  }

  private byte[] read(ToIntBiFunction<Long, long[]> size, ToIntBiFunction<Long, byte[]> content)
      throws CompilationException {
    long[] count = new long[1];
    check(size.applyAsInt(program[0], count), "asking the size of its output", "");
    byte[] bytes = new byte[Math.toIntExact(count[0])];
    check(content.applyAsInt(program[0], bytes), "reading its output", "");
    return bytes;
  }

  private void check(int status, String call, String log) throws CompilationException {
    if (status != NvrtcApi.NVRTC_SUCCESS) {
      throw new CompilationException(
          "cannot compile %s: %s answered %s (%s)%s"
              .formatted(name, call, status, NvrtcApi.nvrtcGetErrorString(status), log));
    }
  }
}
