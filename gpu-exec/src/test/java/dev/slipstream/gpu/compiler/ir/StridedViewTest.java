package dev.slipstream.gpu.compiler.ir;

import static org.assertj.core.api.Assertions.assertThat;

import dev.slipstream.model.tensor.ElementType;
import java.util.Random;
import org.junit.jupiter.api.Test;

class StridedViewTest {
  private final Random random = new Random(1);

  private long[] randoms(int from, int to) {
    return random.longs(3, from, to).toArray();
  }

  @Test
  void aViewThroughACopyFindsTheSameElementsOrGivesUp() {
    IrBuffer buffer = IrBuffer.onDevice(ElementType.FLOAT, 1);
    int found = 0;
    for (int round = 0; round < 20_000; round++) {
      StridedLayout copy = StridedLayout.of(100, randoms(1, 7), randoms(-3, 9));
      long[] sizes = randoms(1, 4);
      long[] strides = randoms(0, 9);
      int offset = random.nextInt(8);
      Operation.Factor moved =
          new StridedView(buffer, offset, sizes, strides)
              .through(new Operand(buffer, copy))
              .map(StridedView::factor)
              .orElse(null);
      if (moved != null) {
        found++;
        StridedLayout positions = StridedLayout.of(offset, sizes, strides);
        for (int i = 0; i < DimensionMath.count(sizes); i++) {
          long element =
              moved.batch().locate((int) (i / sizes[2] / sizes[1]))
                  + i / sizes[2] % sizes[1] * moved.lineStride()
                  + i % sizes[2] * moved.kStride();
          assertThat(element).isEqualTo(copy.locate(positions.locate(i)));
        }
      }
    }
    assertThat(found).isBetween(1000, 19_000);
  }
}
