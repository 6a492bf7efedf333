package dev.slipstream.gpu.plan;

import dev.slipstream.gpu.onnx.Node;
import java.util.List;
import java.util.Optional;
import java.util.stream.IntStream;

/** A node with the values of its inputs, and the operations that an operator builds on. */
record NodeCall(Node node, long opset, List<Optional<Value>> given, Recorder recorder) {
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

  /** The attribute "axis", as an axis of the first input. */
  int axis(long otherwise) {
    return Shapes.axis(node.integer("axis", otherwise), input(0).rank());
  }

  long[] integers(String attribute) {
    return node.integers(attribute).stream().mapToLong(Long::longValue).toArray();
  }

  /** Integers that older opsets give in an attribute, and newer ones in a constant input. */
  long[] integers(String attribute, int input) {
    return optional(input).map(Value::longs).orElseGet(() -> integers(attribute));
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
