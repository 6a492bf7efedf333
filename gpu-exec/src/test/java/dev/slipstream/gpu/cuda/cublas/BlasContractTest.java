package dev.slipstream.gpu.cuda.cublas;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import dev.slipstream.gpu.cuda.CudaGraph;
import dev.slipstream.gpu.cuda.DeviceMemory;
import dev.slipstream.gpu.cuda.DriverFixture;
import dev.slipstream.gpu.cuda.GraphNodeType;
import dev.slipstream.gpu.cuda.TestGpu;
import java.util.Arrays;
import java.util.Optional;
import java.util.Random;
import java.util.stream.IntStream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** What holds for cuBLAS, emulated or real. */
@Tag(TestGpu.BUNDLED)
@Tag(TestGpu.SMOKE)
class BlasContractTest extends DriverFixture {
  private CublasHandle blas;

  @BeforeEach
  void openBlas() {
    Optional<String> obstacle = CublasHandle.whyUnavailable();
    assumeTrue(obstacle.isEmpty(), obstacle::get);
    blas = own(CublasHandle.open(stream));
  }

  @ParameterizedTest
  @CsvSource({"false, false", "false, true", "true, false", "true, true"})
  void randomProductsAreRowMajor(boolean transposeA, boolean transposeB) {
    Random random = new Random(3);
    for (int round = 0; round < 10; round++) {
      int m = 1 + random.nextInt(20);
      int n = 1 + random.nextInt(20);
      int k = 1 + random.nextInt(20);
      float[] a = wholeNumbers(random, m * k);
      float[] b = wholeNumbers(random, k * n);
      float[] expected = new float[m * n];
      for (int at = 0; at < expected.length; at++) {
        for (int i = 0; i < k; i++) {
          expected[at] +=
              0.5f
                  * a[transposeA ? i * m + at / n : at / n * k + i]
                  * b[transposeB ? at % n * k + i : i * n + at % n];
        }
      }
      DeviceMemory c = own(context.allocate(4L * m * n));
      blas.multiply(
          floatsOnDevice(a).address(),
          transposeA,
          floatsOnDevice(b).address(),
          transposeB,
          c.address(),
          m,
          n,
          k,
          0.5f);
      assertThat(floats(c)).containsExactly(expected);
    }
  }

  private static float[] wholeNumbers(Random random, int count) {
    float[] values = new float[count];
    for (int i = 0; i < count; i++) {
      values[i] = 1 + random.nextInt(9);
    }
    return values;
  }

  /** TF32 keeps 10 bits of each factor, and would answer with ones. */
  @Test
  void aCapturedProductAllocatesNothingAndKeepsAllBits() {
    int side = 128;
    float[] a = new float[side * side];
    float[] identity = new float[side * side];
    Arrays.fill(a, Math.nextUp(1f));
    IntStream.range(0, side).forEach(i -> identity[i * side + i] = 1);
    long left = floatsOnDevice(a).address();
    long right = floatsOnDevice(identity).address();
    DeviceMemory c = own(context.allocate(4L * a.length));
    Runnable product =
        () -> blas.multiply(left, false, right, false, c.address(), side, side, side, 1);
    product.run();
    stream.fill(c, 0, c.size(), (byte) 0);
    CudaGraph graph = capture(product);
    assertThat(graph.nodes())
        .extracting(CudaGraph.Node::type)
        .contains(GraphNodeType.KERNEL)
        .doesNotContain(GraphNodeType.OTHER);
    stream.launch(own(graph.instantiate(stream)));
    assertThat(floats(c)).isEqualTo(a);
  }
}
