package dev.slipstream.gpu.compiler.ops;

import dev.slipstream.gpu.compiler.ir.IrValue;
import dev.slipstream.gpu.compiler.ir.LoweringException;
import dev.slipstream.gpu.compiler.ir.OperationRecorder;
import dev.slipstream.model.analysis.NodeShapes;
import dev.slipstream.model.onnx.OnnxNode;
import java.util.BitSet;
import java.util.List;
import java.util.Optional;
import java.util.stream.IntStream;

/**
 * A node with the values of its inputs, what the shape rules say of it, and the operations that it
 * builds on.
 */
record LoweringContext(
    OnnxNode node,
    long opset,
    List<Optional<IrValue>> given,
    NodeShapes shapes,
    OperationRecorder recorder) {
  IrValue input(int index) {
    return optional(index).orElseThrow(() -> new LoweringException("it lacks input " + index));
  }

  Optional<IrValue> optional(int index) {
    return index < given.size() ? given.get(index) : Optional.empty();
  }

  /** All inputs, of which there is at least one. */
  List<IrValue> inputs() {
    return IntStream.range(0, Math.max(1, given.size())).mapToObj(this::input).toList();
  }

  boolean flag(String attribute, boolean otherwise) {
    return node.integer(attribute, otherwise ? 1 : 0) != 0;
  }

  /** The dimensions of the first output. */
  long[] dimensions() {
    return shapes.outputs().get(0).toArray();
  }

  BitSet axes() {
    BitSet axes = new BitSet();
    shapes.axes().forEach(axes::set);
    return axes;
  }

  /** The first of {@link #axes}. */
  int axis() {
    return shapes.axes().get(0);
  }

  ElementwiseBuilder math() {
    return new ElementwiseBuilder(recorder);
  }

  DataMovementBuilder movement() {
    return new DataMovementBuilder(recorder);
  }

  GatherBuilder gathers() {
    return new GatherBuilder(recorder);
  }

  ReductionBuilder reductions() {
    return new ReductionBuilder(recorder);
  }

  MatMulBuilder products() {
    return new MatMulBuilder(recorder);
  }
}
