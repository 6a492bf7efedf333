package dev.slipstream.gpu.compiler.ops;

import dev.slipstream.gpu.compiler.ir.Recorder;
import dev.slipstream.gpu.compiler.ir.Refusal;
import dev.slipstream.gpu.compiler.ir.Value;
import dev.slipstream.model.analysis.NodeShapes;
import dev.slipstream.model.onnx.Node;
import java.util.BitSet;
import java.util.List;
import java.util.Optional;
import java.util.stream.IntStream;

/**
 * A node with the values of its inputs, what the shape rules say of it, and the operations that it
 * builds on.
 */
record NodeCall(
    Node node, long opset, List<Optional<Value>> given, NodeShapes shapes, Recorder recorder) {
  Value input(int index) {
    return optional(index).orElseThrow(() -> new Refusal("it lacks input " + index));
  }

  Optional<Value> optional(int index) {
    return index < given.size() ? given.get(index) : Optional.empty();
  }

  /** All inputs, of which there is at least one. */
  List<Value> inputs() {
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

  Arithmetic math() {
    return new Arithmetic(recorder);
  }

  Movement movement() {
    return new Movement(recorder);
  }

  Statistics statistics() {
    return new Statistics(recorder);
  }

  Products products() {
    return new Products(recorder);
  }
}
