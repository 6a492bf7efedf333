package dev.slipstream.gpu.cuda;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import com.sun.jna.Library;
import com.sun.jna.NativeLibrary;
import dev.slipstream.gpu.cuda.cublas.CublasApi;
import dev.slipstream.gpu.cuda.driver.DriverApi;
import dev.slipstream.gpu.cuda.driver.DriverStructLayouts;
import dev.slipstream.gpu.cuda.driver.NvidiaLibraries;
import dev.slipstream.gpu.cuda.nvrtc.NvrtcApi;
import java.io.IOException;
import java.lang.reflect.Field;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.function.ToIntFunction;
import java.util.stream.Collectors;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Holds the binding to NVIDIA's own files, which needs no GPU. */
class BindingTest {
  /** For C++ the header has a second one, with an older type of its last but one parameter. */
  private static final String GEMM_EX =
      "static_cast<cublasStatus_t (*)(cublasHandle_t, cublasOperation_t, cublasOperation_t, int, int, int, const void*,"
          + " const void*, cudaDataType, int, const void*, cudaDataType, int, const void*, void*, cudaDataType, int,"
          + " cublasComputeType_t, cublasGemmAlgo_t)>(cublasGemmEx)";

  private static final String PROLOGUE =
      """
      #include <cstddef>
      #include <string_view>
      #include <type_traits>

      // One letter for each parameter, as the Java side spells them too.
      template <class T> constexpr char kind() {
        if constexpr (std::is_pointer_v<T>) return '8';
        else return '0' + sizeof(T);
      }
      // What an array stands for: a pointer to elements of its size, any for void, or bytes for a struct.
      template <class T> constexpr bool suits(char java) {
        if (java < 'a') return java == kind<T>();
        using Element = std::remove_pointer_t<T>;
        if constexpr (std::is_scalar_v<Element>) return std::is_pointer_v<T> && sizeof(Element) == java - 'a' + 1u;
        else return std::is_pointer_v<T> && (java == 'a' || std::is_void_v<Element>);
      }
      template <class R, class... P> constexpr bool takes(R (*)(P...), std::string_view java) {
        [[maybe_unused]] size_t i = 0;
        return java.size() == sizeof...(P) && (suits<P>(java[i++]) && ...);
      }
      """;

  private static final Map<Class<?>, Integer> BYTES =
      Map.of(byte.class, 1, int.class, 4, float.class, 4, long.class, 8);

  @TempDir Path folder;
  private final List<String> lines = new ArrayList<>();

  @Test
  void everySymbolResolvesInARealDriver() {
    assertResolves(DriverApi.class, "cuda/cuda-compat/libcuda.so.1");
  }

  @Test
  void everySymbolResolvesInARealCublas() {
    assertResolves(CublasApi.class, "cuda/lib/libcublas.so.13");
  }

  private static void assertResolves(Class<?> binding, String file) {
    Path path = TestGpu.tools().resolve(file);
    assumeTrue(Files.exists(path), "needs " + path + " from conda-forge");
    NativeLibrary library =
        NativeLibrary.getInstance(path.toString(), Map.of(Library.OPTION_OPEN_FLAGS, 1));
    assertThat(calls(binding))
        .isNotEmpty()
        .allSatisfy(call -> library.getFunction(NvidiaLibraries.symbol(call)));
  }

  @Test
  void aLibraryThatIsMissingOrLacksACallIsNamed() {
    Path missing = folder.resolve("libmissing.so");
    assertThat(
            NvidiaLibraries.bind(Unknown.class, "unset", List.of(missing.toString())).orElseThrow())
        .contains(missing.toString(), "No such file");
    assertThat(
            NvidiaLibraries.bind(Unknown.class, "unset", List.of(missing.toString(), "libm.so.6"))
                .orElseThrow())
        .contains("libm.so.6" + NvidiaLibraries.TOO_OLD, "cuUnknown_v2");
  }

  private static final class Unknown {
    static native int cuUnknownV2();
  }

  @Test
  void constantsLayoutsAndParametersAreThoseOfCudaH() throws Exception {
    // The older of two versions, which the header hides behind the newer one's name.
    lines.add("#undef cuEventElapsedTime");
    lines.add("extern \"C\" decltype(cuEventElapsedTime_v2) cuEventElapsedTime;");
    addBinding(DriverApi.class);
    addEnum("CU_STREAM_CAPTURE_MODE_", CaptureMode.values(), value -> value.code);
    addEnum("CU_STREAM_CAPTURE_STATUS_", CaptureStatus.values(), value -> value.code);
    addEnum("CUDA_GRAPH_INSTANTIATE_FLAG_", GraphInstantiateFlag.values(), value -> value.code);
    addEnum("CU_GRAPH_EXEC_UPDATE_", GraphUpdateResult.values(), value -> value.code);
    addEnum(
        "CU_GRAPH_NODE_TYPE_",
        Arrays.copyOf(GraphNodeType.values(), GraphNodeType.OTHER.ordinal()),
        value -> value.code);
    addEquals("sizeof(CUuuid)", DriverStructLayouts.UUID_BYTES);
    addEquals("sizeof(CUgraphEdgeData)", DriverStructLayouts.EDGE_DATA_BYTES);
    addEquals("sizeof(CUDA_GRAPH_INSTANTIATE_PARAMS)", DriverStructLayouts.INSTANTIATE_BYTES);
    addEquals(
        "offsetof(CUDA_GRAPH_INSTANTIATE_PARAMS, flags)", DriverStructLayouts.INSTANTIATE_FLAGS);
    addEquals(
        "offsetof(CUDA_GRAPH_INSTANTIATE_PARAMS, hUploadStream)",
        DriverStructLayouts.INSTANTIATE_UPLOAD_STREAM);
    addEquals(
        "offsetof(CUDA_GRAPH_INSTANTIATE_PARAMS, result_out)",
        DriverStructLayouts.INSTANTIATE_RESULT);
    addEquals("sizeof(CUgraphExecUpdateResultInfo)", DriverStructLayouts.UPDATE_INFO_BYTES);
    addEquals(
        "offsetof(CUgraphExecUpdateResultInfo, result)", DriverStructLayouts.UPDATE_INFO_RESULT);
    Path header = TestGpu.built("include/cuda.h");
    assumeTrue(
        Files.exists(header) && Files.readString(header).contains("CUDA_ERROR_TENSOR_MEMORY_LEAK"),
        "needs the cuda.h of CUDA 12.8 or later");
    assertCompilesWith(header);
  }

  @Test
  void theCallsOfNvrtcAreThoseOfItsHeader() throws Exception {
    addBinding(NvrtcApi.class);
    assertCompilesWith(condaHeader("nvrtc.h"));
  }

  @Test
  void theCallsOfCublasAreThoseOfItsHeader() throws Exception {
    addBinding(CublasApi.class);
    assertCompilesWith(condaHeader("cublas_v2.h"));
  }

  private static Path condaHeader(String name) {
    String target = System.getProperty("os.arch").equals("aarch64") ? "sbsa-linux" : "x86_64-linux";
    return TestGpu.tools().resolve("cuda/targets/" + target + "/include/" + name);
  }

  private static List<Method> calls(Class<?> binding) {
    return Arrays.stream(binding.getDeclaredMethods())
        .filter(m -> Modifier.isNative(m.getModifiers()))
        .toList();
  }

  private void addBinding(Class<?> binding) throws IllegalAccessException {
    for (Field constant : binding.getDeclaredFields()) {
      constant.setAccessible(true);
      addEquals(constant.getName(), constant.getInt(null));
    }
    for (Method call : calls(binding)) {
      String symbol = NvidiaLibraries.symbol(call);
      String kinds =
          Arrays.stream(call.getParameterTypes())
              .map(BindingTest::kind)
              .collect(Collectors.joining());
      lines.add("#ifdef " + symbol + "\n#error " + symbol + " has a newer version\n#endif");
      String function = symbol.equals("cublasGemmEx") ? GEMM_EX : symbol;
      lines.add("static_assert(takes(" + function + ", \"" + kinds + "\"));");
    }
  }

  private static String kind(Class<?> type) {
    return Character.toString(
        type.isArray()
            ? 'a' - 1 + BYTES.get(type.componentType())
            : '0' + BYTES.getOrDefault(type, 8));
  }

  private <E extends Enum<E>> void addEnum(String prefix, E[] values, ToIntFunction<E> code) {
    Arrays.stream(values)
        .forEach(value -> addEquals(prefix + value.name(), code.applyAsInt(value)));
  }

  private void addEquals(String expression, int value) {
    lines.add("static_assert(" + expression + " == " + value + ");");
  }

  private void assertCompilesWith(Path header) throws IOException, InterruptedException {
    Path toolkit = TestGpu.built("include");
    assumeTrue(Files.exists(toolkit), "needs g++ and nvcc");
    assumeTrue(Files.exists(header), "needs " + header + " from conda-forge");
    Path source = folder.resolve("binding.cpp");
    Files.writeString(
        source, "#include \"" + header + "\"\n" + PROLOGUE + String.join("\n", lines) + "\n");
    Process compiler =
        new ProcessBuilder(
                "g++",
                "-std=c++17",
                "-fsyntax-only",
                "-isystem",
                toolkit.toString(),
                source.toString())
            .redirectErrorStream(true)
            .start();
    String output = new String(compiler.getInputStream().readAllBytes(), StandardCharsets.UTF_8);
    assertThat(compiler.waitFor()).as(output).isZero();
  }
}
