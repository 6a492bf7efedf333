package dev.slipstream.model.onnx;

import java.util.List;
import java.util.Map;
import java.util.function.Function;

/**
 * One use of an operator. An input or output that is left out has an empty name. An accessor throws
 * {@link IllegalArgumentException} for an attribute of another kind than it reads.
 *
 * @param domain empty for ONNX's standard operators
 */
public record OnnxNode(
    String name,
    String domain,
    String operator,
    List<String> inputs,
    List<String> outputs,
    Map<String, OnnxAttribute> attributes) {
  /** The domain of the operators of classical machine learning. */
  public static final String ML_DOMAIN = "ai.onnx.ml";

  /** The operator, after its domain and a dot unless that is the standard one. */
  public String qualifiedOperator() {
    return domain.isEmpty() ? operator : domain + "." + operator;
  }

  public boolean has(String attribute) {
    return attributes.containsKey(attribute);
  }

  /** Empty if absent, as are the other lists. */
  public List<Long> integers(String attribute) {
    return list(attribute, OnnxAttribute.Integers.class, OnnxAttribute.Integers::values);
  }

  public List<Float> floats(String attribute) {
    return list(attribute, OnnxAttribute.Floats.class, OnnxAttribute.Floats::values);
  }

  public List<String> strings(String attribute) {
    return list(attribute, OnnxAttribute.Strings.class, OnnxAttribute.Strings::values);
  }

  public List<StoredTensor> tensors(String attribute) {
    return list(attribute, OnnxAttribute.Tensors.class, OnnxAttribute.Tensors::values);
  }

  public long integer(String attribute, long otherwise) {
    return integers(attribute).stream().findFirst().orElse(otherwise);
  }

  public float real(String attribute, float otherwise) {
    return floats(attribute).stream().findFirst().orElse(otherwise);
  }

  public String string(String attribute, String otherwise) {
    return strings(attribute).stream().findFirst().orElse(otherwise);
  }

  /** The graphs in this node's attributes, such as the branches of an If. */
  public List<OnnxGraph> subgraphs() {
    return attributes.values().stream()
        .filter(OnnxAttribute.Graphs.class::isInstance)
        .flatMap(graphs -> ((OnnxAttribute.Graphs) graphs).values().stream())
        .toList();
  }

  private <A extends OnnxAttribute, T> List<T> list(
      String attribute, Class<A> kind, Function<A, List<T>> values) {
    OnnxAttribute value = attributes.get(attribute);
    if (value == null) {
      return List.of();
    }
    if (!kind.isInstance(value)) {
      throw new IllegalArgumentException(
          "attribute " + attribute + " of " + this + " does not hold " + kind.getSimpleName());
    }
    return values.apply(kind.cast(value));
  }

  @Override
  public String toString() {
    return name.isEmpty() ? operator : operator + " '" + name + "'";
  }
}
