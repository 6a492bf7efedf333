package dev.slipstream.model.onnx;

import java.util.List;

/** The value of a node's attribute. A single value is a list of one. */
public sealed interface OnnxAttribute {
  List<?> values();

  /** INT or INTS. */
  record Integers(List<Long> values) implements OnnxAttribute {}

  /** FLOAT or FLOATS. */
  record Floats(List<Float> values) implements OnnxAttribute {}

  /** STRING or STRINGS. */
  record Strings(List<String> values) implements OnnxAttribute {}

  /** TENSOR or TENSORS, dense or sparse. */
  record Tensors(List<StoredTensor> values) implements OnnxAttribute {}

  /** GRAPH or GRAPHS. */
  record Graphs(List<OnnxGraph> values) implements OnnxAttribute {}

  /** A type, or a reference to an attribute of the enclosing function. */
  record Other() implements OnnxAttribute {
    @Override
    public List<?> values() {
      return List.of();
    }
  }
}
