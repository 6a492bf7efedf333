package dev.slipstream.gpu.compiler.ops;

import dev.slipstream.gpu.compiler.ir.DimensionMath;
import dev.slipstream.gpu.compiler.ir.ElementwiseChain;
import dev.slipstream.gpu.compiler.ir.IrBuffer;
import dev.slipstream.gpu.compiler.ir.IrValue;
import dev.slipstream.gpu.compiler.ir.LoweringException;
import dev.slipstream.gpu.compiler.ir.Operand;
import dev.slipstream.gpu.compiler.ir.Operation;
import dev.slipstream.gpu.compiler.ir.Operation.Factor;
import dev.slipstream.gpu.compiler.ir.OperationRecorder;
import dev.slipstream.gpu.compiler.ir.StridedLayout;
import dev.slipstream.model.tensor.ElementType;
import java.util.Arrays;

/** Matrix products of floats. */
record MatMulBuilder(OperationRecorder recorder) {

  /** Multiplies matrices, which are the last two axes; the axes before those broadcast. */
  IrValue multiply(IrValue a, boolean transposeA, IrValue b, boolean transposeB, float alpha) {
    long[] left = a.requireFloat().dimensions();
    long[] right = b.requireFloat().dimensions();
    int m = (int) left[left.length - (transposeA ? 1 : 2)];
    int k = (int) left[left.length - (transposeA ? 2 : 1)];
    int n = (int) right[right.length - (transposeB ? 2 : 1)];
    LoweringException.unless(
        k == right[right.length - (transposeB ? 1 : 2)],
        "it cannot multiply the shapes " + a.shape() + " and " + b.shape());
    long[] batch = DimensionMath.broadcast(batchOf(left), batchOf(right));
    long[] dimensions = DimensionMath.splice(batch, batch.length, batch.length, m, n);
    int count = DimensionMath.count(dimensions);
    if (count == 0 || k == 0) {
      return new DataMovementBuilder(recorder).expand(IrValue.scalar(0), dimensions);
    }
    Factor first = factor(a, batch, m, k, !transposeA);
    Factor second = factor(b, batch, n, k, transposeB);
    if (second.buffer().count() == n * k && !transposeA) {
      // With one right matrix, a batch of left ones is one tall matrix.
      first = new Factor(first.buffer(), k, 1, StridedLayout.SCALAR);
      m = count / n;
    }
    if (second.buffer().isConstant() && second.buffer().count() == n * k && !transposeB) {
      // Weights lie along k, the one order that every kernel reads well.
      StridedLayout turned = StridedLayout.of(0, new long[] {n, k}, new long[] {1, n});
      IrBuffer weights = recorder.pool().rearrange(new Operand(second.buffer(), turned));
      second = new Factor(weights, k, 1, StridedLayout.SCALAR);
    }
    IrBuffer out = IrBuffer.onDevice(ElementType.FLOAT, count);
    recorder.add(new Operation.Product(first, second, m, n, k, alpha, ElementwiseChain.EMPTY, out));
    return IrValue.of(out, dimensions);
  }

  private static Factor factor(IrValue value, long[] batch, int lines, int k, boolean alongK) {
    StridedLayout start =
        StridedLayout.broadcast(batchOf(value.dimensions()), batch, (long) lines * k);
    return new Factor(value.buffer(), alongK ? k : 1, alongK ? 1 : lines, start);
  }

  private static long[] batchOf(long[] dimensions) {
    return Arrays.copyOf(dimensions, dimensions.length - 2);
  }
}
