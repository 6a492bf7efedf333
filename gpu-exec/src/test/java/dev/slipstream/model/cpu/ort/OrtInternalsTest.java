package dev.slipstream.model.cpu.ort;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import ai.onnxruntime.OrtEnvironment;
import ai.onnxruntime.OrtException;
import ai.onnxruntime.OrtSession;
import dev.slipstream.model.onnx.ModelText;
import dev.slipstream.model.tensor.ElementType;
import dev.slipstream.model.tensor.Shape;
import dev.slipstream.model.tensor.Tensor;
import java.nio.file.Path;
import java.util.OptionalLong;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Pins what we use of ONNX Runtime that it does not promise to keep. */
class OrtInternalsTest {
  private static final int LIMIT_BYTES = 1 << 20;

  @TempDir Path folder;

  @Test
  void isTheVersionThatWasChecked() throws OrtException {
    assertThat(SharedOrtEnvironment.get().java().getVersion())
        .as(
            "After an upgrade, see whether the Java API can now do the work of OrtCApi, and whether"
                + " OrtCrashCheck still lists the nodes that crash it. Then change the version here.")
        .isEqualTo("1.29.0");
  }

  @Test
  void aFullArenaSaysSoInTheWordsThatWeLookFor() throws Exception {
    Path file = ModelText.write(folder, "in x FLOAT ?,1; y = Relu x; out y FLOAT");
    OrtEnvironment environment = SharedOrtEnvironment.get().java();
    try (OrtSession.SessionOptions options = new OrtSession.SessionOptions();
        OrtInputTensors inputTensors = new OrtInputTensors(environment)) {
      options.addConfigEntry("session.use_env_allocators", "1");
      inputTensors.add("x", Tensor.zeros(ElementType.FLOAT, Shape.of(LIMIT_BYTES, 1)));
      try (SessionArena arena =
          SessionArena.open(
              SharedOrtEnvironment.get(),
              OptionalLong.of(LIMIT_BYTES),
              () -> environment.createSession(file.toString(), options))) {
        assertThatThrownBy(() -> InterruptibleRun.of(arena.session(), inputTensors, false))
            .message()
            .containsPattern(SessionMemory.ARENA_IS_FULL);
        assertThat(arena.usage().heldBytes()).isBetween(0L, (long) LIMIT_BYTES);
      }
    }
  }
}
