package dev.slipstream.gpu.compiler;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.fail;

import dev.slipstream.gpu.compiler.ir.IrBuffer;
import dev.slipstream.model.tensor.ElementType;
import dev.slipstream.model.tensor.Shape;
import dev.slipstream.model.tensor.Tensor;
import java.util.List;
import java.util.Random;

/** Makes and compares the tensors of tests. */
final class TestTensors {
  private TestTensors() {}

  static Tensor of(ElementType type, Shape shape, double... values) {
    Tensor tensor = Tensor.zeros(type, shape);
    IrBuffer buffer = IrBuffer.of(tensor);
    for (int i = 0; i < buffer.count(); i++) {
      buffer.setDouble(i, values[i]);
    }
    return tensor;
  }

  static Tensor scalar(double value) {
    return of(ElementType.FLOAT, Shape.of(), value);
  }

  static Tensor longs(long... values) {
    Tensor tensor = Tensor.zeros(ElementType.INT64, Shape.of(values.length));
    tensor.bytes().asLongBuffer().put(values);
    return tensor;
  }

  /** Floats of either sign, up to {@code size}. */
  static Tensor random(Random random, double size, long... dimensions) {
    Shape shape = Shape.of(dimensions);
    return of(ElementType.FLOAT, shape, random.doubles(shape.elements(), -size, size).toArray());
  }

  /** Real numbers may differ by {@code tolerance} times one more than their size. */
  static void assertClose(List<Tensor> actual, List<Tensor> expected, double tolerance, Object of) {
    assertThat(actual.toString()).as("%s", of).isEqualTo(expected.toString());
    for (int output = 0; output < actual.size(); output++) {
      assertThat(actual.get(output).strings()).isEqualTo(expected.get(output).strings());
      if (actual.get(output).type() == ElementType.STRING) {
        continue;
      }
      IrBuffer got = IrBuffer.of(actual.get(output));
      IrBuffer wanted = IrBuffer.of(expected.get(output));
      for (int i = 0; i < got.count(); i++) {
        double x = got.getDouble(i);
        double y = wanted.getDouble(i);
        boolean close =
            !got.isReal()
                ? got.getLong(i) == wanted.getLong(i)
                : Double.isFinite(y)
                    ? Math.abs(x - y) <= tolerance * (1 + Math.abs(y))
                    : Double.compare(x, y) == 0;
        if (!close) {
          fail("element %d of output %d is %s, not %s, in %s", i, output, x, y, of);
        }
      }
    }
  }
}
