package dev.slipstream.sql;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.slipstream.common.conf.GpuMode;
import dev.slipstream.common.conf.GpuSettings;
import dev.slipstream.gpu.cuda.TestGpu;
import dev.slipstream.gpu.kernels.KernelProgram;
import dev.slipstream.gpu.runtime.KernelExampleTest;
import dev.slipstream.gpu.sql.GpuFunctions;
import dev.slipstream.model.engine.EngineMetrics;
import java.nio.charset.StandardCharsets;
import java.util.Set;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;

/** The exports again, and what only the GPU path does, through Spark. */
class GpuThroughSparkTest extends ExportsThroughSparkTest {
  private static final Set<String> ON_THE_GPU =
      Set.of(
          "linear-regression",
          "logistic-regression",
          "sklearn-mlp",
          "k-means",
          "pca",
          "torch-mlp",
          "torch-mlp-traced",
          "cosine-top-k",
          "fixed-batch");
  private static final String ROWS =
      "(SELECT id, array(id / 100, sin(id), 1, 2, 3, cos(id)) x FROM range(0, 2560, 1, 20))";

  @BeforeAll
  @Override
  void start() {
    TestGpu.assumeAvailable();
    TestGpu.reset();
    session = new ScoringSession(GpuMode.AUTO);
  }

  @Override
  void assertWhereItRan(String model, ScoringSession.QueryResult result) {
    assertThat(result.rowsScored()).isEqualTo(result.rows().size());
    if (ON_THE_GPU.contains(model)) {
      assertThat(result.count(EngineMetrics.Stat.GPU_ROWS)).isEqualTo(result.rows().size());
    } else if (model.equals("forest")) {
      assertThat(result.count(EngineMetrics.CpuReason.UNSUPPORTED_MODEL))
          .isEqualTo(result.rows().size());
    }
  }

  @Test
  void twoChainedModelsUnderFourTasksCaptureOnceEachOnTheirOneSlot() {
    String query = "SELECT sum(@linear-regression(concat(@pca(x), @pca(x)))) FROM " + ROWS;
    session.with(
        GpuSettings.BATCH_ROWS,
        "16",
        () -> {
          ScoringSession.QueryResult first = session.run(query);
          ScoringSession.QueryResult second = session.run(query);
          assertThat(first.count(EngineMetrics.Stat.CAPTURES)).isEqualTo(2);
          assertThat(second.count(EngineMetrics.Stat.CAPTURES)).isZero();
          assertThat(second.count(EngineMetrics.Stat.REPLAYS)).isEqualTo(2 * 2560 / 16);
          assertThat(second.count(EngineMetrics.Stat.GPU_ROWS)).isEqualTo(2 * 2560);
          assertThat(second.rows()).isEqualTo(first.rows());
        });
  }

  @Test
  void theManualsKernelsAreASqlFunction() {
    KernelProgram program =
        KernelExampleTest.outlier(new String(TestGpu.testKernels(), StandardCharsets.UTF_8));
    GpuFunctions.register(session.spark, "outlier", program);
    ScoringSession.QueryResult result = session.run("SELECT string(outlier(array(11, 14, 34)))");
    assertThat(result.rows().get(0).get(0)).isEqualTo("{1, -3.0}");
    assertThat(result.count(EngineMetrics.Stat.GPU_ROWS)).isOne();
  }

  @Test
  void aTaskThatStopsEarlyOrFailsReturnsItsSlot() {
    session.with(
        GpuSettings.BATCH_ROWS,
        "8",
        () -> {
          assertThat(session.run("SELECT @k-means(x) FROM " + ROWS + " LIMIT 1").rows()).hasSize(1);
          assertThatThrownBy(
                  () ->
                      session.run(
                          "SELECT @k-means(if(id % 128 = 20, slice(x, 1, 1), x)) FROM " + ROWS))
              .hasMessageContaining("a row has 1");
          assertThat(
                  session.run("SELECT @k-means(x) FROM " + ROWS).count(EngineMetrics.Stat.GPU_ROWS))
              .isEqualTo(2560);
        });
  }
}
