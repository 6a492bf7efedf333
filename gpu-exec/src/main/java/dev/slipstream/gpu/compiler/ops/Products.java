package dev.slipstream.gpu.compiler.ops;

import dev.slipstream.gpu.compiler.ir.Buffer;
import dev.slipstream.gpu.compiler.ir.Chain;
import dev.slipstream.gpu.compiler.ir.Layout;
import dev.slipstream.gpu.compiler.ir.Operand;
import dev.slipstream.gpu.compiler.ir.Operation;
import dev.slipstream.gpu.compiler.ir.Operation.Factor;
import dev.slipstream.gpu.compiler.ir.Recorder;
import dev.slipstream.gpu.compiler.ir.Refusal;
import dev.slipstream.gpu.compiler.ir.Shapes;
import dev.slipstream.gpu.compiler.ir.Value;
import dev.slipstream.model.tensor.ElementType;
import java.util.Arrays;

/** Matrix products of floats. */
final class Products {
  private final Recorder recorder;

  Products(Recorder recorder) {
    this.recorder = recorder;
  }

  /** Multiplies matrices, which are the last two axes; the axes before those broadcast. */
  Value multiply(Value a, boolean transposeA, Value b, boolean transposeB, float alpha) {
    long[] left = a.requireFloat().dimensions();
    long[] right = b.requireFloat().dimensions();
    int m = (int) left[left.length - (transposeA ? 1 : 2)];
    int k = (int) left[left.length - (transposeA ? 2 : 1)];
    int n = (int) right[right.length - (transposeB ? 2 : 1)];
    Refusal.unless(
        k == right[right.length - (transposeB ? 1 : 2)],
        "it cannot multiply the shapes " + a.shape() + " and " + b.shape());
    long[] batch = Shapes.broadcast(batchOf(left), batchOf(right));
    long[] dimensions = Shapes.splice(batch, batch.length, batch.length, m, n);
    int count = Shapes.count(dimensions);
    if (count == 0 || k == 0) {
      return new Movement(recorder).expand(Value.scalar(0), dimensions);
    }
    Factor first = factor(a, batch, m, k, !transposeA);
    Factor second = factor(b, batch, n, k, transposeB);
    if (second.buffer().count() == n * k && !transposeA) {
      // With one right matrix, a batch of left ones is one tall matrix.
      first = new Factor(first.buffer(), k, 1, Layout.SCALAR);
      m = count / n;
    }
    if (second.buffer().isConstant() && second.buffer().count() == n * k && !transposeB) {
      // Weights lie along k, the one order that every kernel reads well.
      Layout turned = Layout.of(0, new long[] {n, k}, new long[] {1, n});
      Buffer weights = recorder.pool().rearrange(new Operand(second.buffer(), turned));
      second = new Factor(weights, k, 1, Layout.SCALAR);
    }
    Buffer out = Buffer.onDevice(ElementType.FLOAT, count);
    recorder.add(new Operation.Product(first, second, m, n, k, alpha, Chain.EMPTY, out));
    return Value.of(out, dimensions);
  }

  private static Factor factor(Value value, long[] batch, int lines, int k, boolean alongK) {
    Layout start = Layout.broadcast(batchOf(value.dimensions()), batch, (long) lines * k);
    return new Factor(value.buffer(), alongK ? k : 1, alongK ? 1 : lines, start);
  }

  private static long[] batchOf(long[] dimensions) {
    return Arrays.copyOf(dimensions, dimensions.length - 2);
  }
}
