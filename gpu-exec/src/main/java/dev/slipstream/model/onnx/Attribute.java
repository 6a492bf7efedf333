package dev.slipstream.model.onnx;

import java.util.List;

/** The value of a node's attribute. A single value is a list of one. */
public sealed interface Attribute {
  List<?> values();

  /** INT or INTS. */
  record Integers(List<Long> values) implements Attribute {}

  /** FLOAT or FLOATS. */
  record Floats(List<Float> values) implements Attribute {}

  /** STRING or STRINGS. */
  record Strings(List<String> values) implements Attribute {}

  /** TENSOR or TENSORS, dense or sparse. */
  record Tensors(List<StoredTensor> values) implements Attribute {}

  /** GRAPH or GRAPHS. */
  record Graphs(List<Graph> values) implements Attribute {}

  /** A type, or a reference to an attribute of the enclosing function. */
  record Other() implements Attribute {
    @Override
    public List<?> values() {
      return List.of();
    }
  }
}
