package dev.slipstream.gpu.runtime;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import dev.slipstream.gpu.cuda.TestGpu;
import dev.slipstream.gpu.cuda.nvrtc.CompilationException;
import dev.slipstream.gpu.cuda.nvrtc.RuntimeCompiler;
import dev.slipstream.gpu.kernels.Count;
import dev.slipstream.gpu.kernels.KernelProgram;
import dev.slipstream.gpu.kernels.KernelProgram.Type;
import dev.slipstream.gpu.kernels.Launch;
import dev.slipstream.model.engine.EngineMetrics;
import dev.slipstream.model.engine.InferenceEngine;
import dev.slipstream.model.tensor.ElementType;
import dev.slipstream.model.tensor.Shape;
import dev.slipstream.model.tensor.Tensor;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Optional;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;

/** Runs the example of docs/reference/java-api.md, and holds that page to what runs. */
@ExtendWith(TestGpu.class)
public class KernelExampleTest {
  private static final Path PAGE = Path.of("../docs/reference/java-api.md");
  private static final Path SOURCE = Path.of("../native/src/test/cuda/zscore.cu");
  private static final Path SELF =
      Path.of("src/test/java/dev/slipstream/gpu/runtime/KernelExampleTest.java");

  public static KernelProgram outlier(String ptx) {
    int width = 3;
    Count elements = Count.perRow(width);
    return KernelProgram.fromPtx(ptx)
        .input("x", Type.FLOAT, width)
        .output("column", Type.INT)
        .output("score", Type.FLOAT)
        .constant("mean", new float[] {10, 20, 30})
        .constant("deviation", new float[] {1, 2, 4})
        .scratch("z", Type.FLOAT, elements)
        .launch(
            Launch.of("standardize")
                .grid(elements.dividedBy(256))
                .block(256)
                .buffer("x")
                .buffer("mean")
                .buffer("deviation")
                .buffer("z")
                .intValue(width)
                .count(elements))
        .launch(
            Launch.of("farthest")
                .grid(Count.rows().dividedBy(256))
                .block(256)
                .buffer("z")
                .buffer("column")
                .buffer("score")
                .intValue(width)
                .count(Count.rows()))
        .build();
  }

  @Test
  void runsFromNvccsPtx() {
    assertFindsOutliers(TestGpu.testKernels());
  }

  @Test
  void runsFromNvrtcsPtx() throws IOException, CompilationException {
    Optional<String> obstacle = RuntimeCompiler.whyUnavailable();
    assumeTrue(obstacle.isEmpty(), obstacle::get);
    assertFindsOutliers(RuntimeCompiler.toPtx("zscore.cu", Files.readString(SOURCE), 75));
  }

  @Test
  void thePageShowsThisCode() throws IOException {
    String page = Files.readString(PAGE);
    int start = page.indexOf("static KernelProgram outlier");
    assertThat(page).contains(Files.readString(SOURCE));
    assertThat(Files.readString(SELF))
        .containsIgnoringWhitespaces(page.substring(start, page.indexOf("```", start)));
  }

  private static void assertFindsOutliers(byte[] ptx) {
    Tensor x = Tensor.zeros(ElementType.FLOAT, Shape.of(3, 3));
    x.bytes().asFloatBuffer().put(new float[] {11, 14, 34, 15, 20, 30, 10, 21, 38});
    KernelProgram program = outlier(new String(ptx, StandardCharsets.UTF_8));
    try (TestExecutor executor = TestExecutor.withSlots(1);
        InferenceEngine task = executor.engines.forKernels(program, List.of())) {
      List<Tensor> outputs = task.submit(List.of(x), EngineMetrics.NONE).get();
      int[] columns = new int[3];
      outputs.get(0).bytes().asIntBuffer().get(columns);
      assertThat(columns).containsExactly(1, 0, 2);
      assertThat(Affine.floats(outputs.get(1))).containsExactly(-3, 5, 2);
    }
  }
}
