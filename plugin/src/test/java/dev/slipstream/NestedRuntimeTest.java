package dev.slipstream;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import com.sun.jna.NativeLibrary;
import com.sun.jna.Platform;
import dev.slipstream.model.cpu.CpuEngine;
import dev.slipstream.model.engine.EngineMetrics;
import dev.slipstream.model.engine.InferenceEngine;
import dev.slipstream.model.onnx.OnnxModel;
import dev.slipstream.model.tensor.ElementType;
import dev.slipstream.model.tensor.Shape;
import dev.slipstream.model.tensor.Tensor;
import dev.slipstream.model.text.Tokenizer;
import dev.slipstream.model.text.TokenizerConfig;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.Test;

/** The class path has ONNX Runtime too, which stands for a version that a user brings. */
class NestedRuntimeTest {
  private static final Path MODEL =
      Path.of("../gpu-exec/src/test/resources/models/one-hot-pipeline/model.onnx");
  private static final String USERS_LIBRARIES = "onnxruntime.native.path";

  @Test
  void scoresWithoutTheUsersClassesOrLibraries() throws Exception {
    System.setProperty(USERS_LIBRARIES, "/the/users/own/version");
    try (InferenceEngine engine = CpuEngine.open(MODEL, OnnxModel.load(MODEL), 1)) {
      List<Tensor> inputs =
          List.of(
              Tensor.ofStrings(Shape.of(2, 1), List.of("Oslo", "東京")),
              Tensor.ofStrings(Shape.of(2, 1), List.of("paid", "free")),
              Tensor.zeros(ElementType.FLOAT, Shape.of(2, 1)));
      assertThat(engine.submit(inputs, EngineMetrics.NONE).get().get(0).strings())
          .containsExactly("stays", "leaves");
      String session = "ai.onnxruntime.OrtSession";
      assertThat(engine.getClass().getClassLoader().loadClass(session))
          .isNotSameAs(getClass().getClassLoader().loadClass(session));
    } finally {
      System.clearProperty(USERS_LIBRARIES);
    }
  }

  @Test
  void theTokenizerHasNoneOfTheClassesThatCallHomeOrDownload() throws Exception {
    byte[] json =
        Files.readAllBytes(Path.of("../gpu-exec/src/test/resources/cases/cross/tokenizer.json"));
    try (Tokenizer tokenizer = Tokenizer.open(json, new TokenizerConfig(1, 5, "", true, false))) {
      assertThat(tokenizer.encode(List.of("one two three four")).ids())
          .hasSize(5)
          .startsWith(2)
          .endsWith(3);
    }
    ClassLoader nested = Tokenizer.loader();
    String jni = "ai.djl.huggingface.tokenizers.jni.";
    assertThat(nested.loadClass(jni + "TokenizersLibrary").getClassLoader()).isSameAs(nested);
    for (String absent :
        List.of(
            jni + "LibUtils",
            "ai.djl.util.Ec2Utils",
            "ai.djl.huggingface.tokenizers.HuggingFaceTokenizer")) {
      assertThatThrownBy(() -> nested.loadClass(absent)).isInstanceOf(ClassNotFoundException.class);
    }
  }

  @Test
  void leavesTheLibrarysNameToTheUsersVersion() throws IOException {
    assumeTrue(Platform.isLinux(), "only Linux's libraries are renamed");
    CpuEngine.open(MODEL, OnnxModel.load(MODEL), 1).close();
    int lazyAndOnlyIfLoaded = 0x1 | 0x4;
    var dlopen = NativeLibrary.getInstance("dl").getFunction("dlopen");
    assertThat(dlopen.invokePointer(new Object[] {"libslipstreamort.so", lazyAndOnlyIfLoaded}))
        .isNotNull();
    assertThat(dlopen.invokePointer(new Object[] {"libonnxruntime.so.1", lazyAndOnlyIfLoaded}))
        .isNull();
  }
}
