package dev.slipstream.gpu.cuda;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.abort;
import static org.junit.jupiter.api.Assumptions.assumeFalse;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import com.sun.jna.Native;
import com.sun.jna.NativeLibrary;
import dev.slipstream.gpu.cuda.driver.CudaException;
import dev.slipstream.gpu.cuda.nvrtc.RuntimeCompiler;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import org.junit.jupiter.api.extension.AfterEachCallback;
import org.junit.jupiter.api.extension.BeforeEachCallback;
import org.junit.jupiter.api.extension.ExtensionContext;

/**
 * The GPU of the tests: the emulated driver, or a real one with {@code
 * -Dslipstream.cuda.library=libcuda.so.1}.
 *
 * <p>With {@code @ExtendWith(TestGpu.class)} a test is skipped where there is neither, starts from
 * the emulator's defaults, and fails there if it leaks. Each control and count of the emulator
 * skips its test on a real GPU. Tests tagged {@link #BUNDLED} also run in bin/gpu-check's bundle.
 */
public final class TestGpu implements BeforeEachCallback, AfterEachCallback {
  public static final String BUNDLED = "gpu-check";

  /** Those of the bundle's tests that come before its benchmarks. */
  public static final String SMOKE = "gpu-smoke";

  private static final String EMULATOR_FILE = "libemulated_cuda.so";
  private static final Path BUILT =
      Path.of(System.getProperty("slipstream.emulator", "../native/target/emulator"));
  private static final List<String> RESOURCES =
      List.of(
          "contexts",
          "streams",
          "events",
          "modules",
          "graphs",
          "executables",
          "cublas handles",
          "device allocations",
          "pinned allocations");

  private static CudaContext held;

  private Map<String, Long> liveBefore = Map.of();

  static {
    if (System.getProperty(CudaDriver.LIBRARY_PROPERTY) == null) {
      System.setProperty(CudaDriver.LIBRARY_PROPERTY, built(EMULATOR_FILE).toString());
    }
    Path nvrtc = tools().resolve("cuda/lib/libnvrtc.so.13");
    if (System.getProperty(RuntimeCompiler.LIBRARY_PROPERTY) == null && Files.exists(nvrtc)) {
      System.setProperty(RuntimeCompiler.LIBRARY_PROPERTY, nvrtc.toString());
    }
  }

  private static final class Controls {
    static {
      Native.register(Controls.class, NativeLibrary.getInstance(library()));
    }

    static native void emulatorReset();

    static native void emulatorSet(String name, long value);

    static native void emulatorInject(String call, int code, int skip, int times, boolean sticky);

    static native long emulatorCount(String name);
  }

  @Override
  public void beforeEach(ExtensionContext context) {
    reset();
    assumeAvailable();
    liveBefore = isEmulated() ? live() : Map.of();
  }

  @Override
  public void afterEach(ExtensionContext context) {
    reset();
    if (!liveBefore.isEmpty() && context.getExecutionException().isEmpty()) {
      assertThat(live()).as("live resources of the driver").isEqualTo(liveBefore);
    }
  }

  private static String library() {
    return System.getProperty(CudaDriver.LIBRARY_PROPERTY);
  }

  public static boolean isEmulated() {
    return library().endsWith(EMULATOR_FILE);
  }

  /** The driver, or a skipped test. */
  public static CudaDriver assumeAvailable() {
    if (isEmulated()) {
      assumeEmulated();
      return CudaDriver.load();
    }
    try {
      CudaDriver driver = CudaDriver.load();
      holdContext(driver);
      return driver;
    } catch (CudaException e) {
      return abort("needs a GPU: " + e.getMessage());
    }
  }

  /** Until the JVM ends: a real card takes long to make a context, and each test would. */
  private static synchronized void holdContext(CudaDriver driver) {
    if (held == null) {
      held = driver.device(0).retainContext();
    }
  }

  public static void assumeEmulated() {
    assumeTrue(isEmulated(), "needs the controls of the emulated driver");
    assumeTrue(
        Files.exists(Path.of(library())),
        "the emulated driver is not built: it needs g++ and nvcc");
  }

  public static void assumeReal(String what) {
    assumeFalse(isEmulated(), "needs a real GPU: " + what);
    assumeAvailable();
  }

  /** The PTX of native/src/test/cuda. */
  public static byte[] testKernels() {
    Path ptx = built("test-kernels.ptx");
    assumeTrue(Files.exists(ptx), "the test kernels are not built: they need nvcc");
    try {
      return Files.readAllBytes(ptx);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  static Path built(String file) {
    return BUILT.resolve(file).toAbsolutePath().normalize();
  }

  /** Where bin/test installs the conda packages {@code cuda} and {@code onnx}. */
  public static Path tools() {
    Map<String, String> environment = System.getenv();
    String cache =
        environment.getOrDefault("XDG_CACHE_HOME", System.getProperty("user.home") + "/.cache");
    return Path.of(environment.getOrDefault("SLIPSTREAM_TEST_TOOLS", cache + "/slipstream/tools"));
  }

  /**
   * Back to one device of 1 GiB and capability 8.0, with cuBLAS and no error, not even a sticky
   * one.
   */
  public static void reset() {
    if (isEmulated() && Files.exists(Path.of(library()))) {
      Controls.emulatorReset();
    }
  }

  public static void setDeviceCount(int devices) {
    set("devices", devices);
  }

  public static void setMemoryBytes(long bytesPerDevice) {
    set("memory", bytesPerDevice);
  }

  /** 13000 for CUDA 13.0. */
  public static void setDriverVersion(int version) {
    set("driver", version);
  }

  /** 90 for 9.0. */
  public static void setComputeCapability(int capability) {
    set("capability", capability);
  }

  public static void setCublas(boolean installed) {
    set("cublas", installed ? 1 : 0);
  }

  private static void set(String name, long value) {
    assumeEmulated();
    Controls.emulatorSet(name, value);
  }

  /** Fails the next call of this name, given without {@code _v2}. A sticky code sticks. */
  public static void failNext(String call, int code) {
    fail(call, code, 0, 1);
  }

  /** Lets {@code skip} calls pass, then fails {@code times} of them. */
  public static void fail(String call, int code, int skip, int times) {
    assumeEmulated();
    Controls.emulatorInject(call, code, skip, times, CudaException.isSticky(code));
  }

  /**
   * A count, which nothing resets. Since the JVM began: the calls of a name such as {@code
   * cuGraphLaunch}, {@code cuLaunchKernel} or {@code cublasSgemm}; {@code captures} that gave a
   * graph; {@code kernels run}; {@code bytes to device}. Now: {@code device bytes}, {@code pinned
   * bytes}, and each key of {@link #live}.
   */
  public static long count(String name) {
    assumeEmulated();
    return Controls.emulatorCount(name);
  }

  /** How many resources of each kind are open. */
  public static Map<String, Long> live() {
    return RESOURCES.stream().collect(Collectors.toMap(kind -> kind, TestGpu::count));
  }
}
