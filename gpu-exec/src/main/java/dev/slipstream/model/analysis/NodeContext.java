package dev.slipstream.model.analysis;

import dev.slipstream.model.onnx.OnnxGraph;
import dev.slipstream.model.onnx.OnnxNode;
import dev.slipstream.model.tensor.Tensor;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;

/**
 * One node, as a rule sees it. The batch size gets out only through {@link #any} and {@link
 * #sizes}, so a rule that uses neither cannot let it into the data.
 *
 * @param rows the batch size, or {@link TensorInfo#ANY_ROWS}
 * @param stored the constants whose elements are at hand
 */
record NodeContext(
    GraphAnalysis analysis,
    OnnxGraph graph,
    OnnxNode node,
    long opset,
    long rows,
    Map<String, TensorInfo> values,
    Map<String, Tensor> stored) {
  boolean has(int input) {
    return input < node.inputs().size() && !node.inputs().get(input).isEmpty();
  }

  TensorInfo any(int input) {
    TensorInfo value = values.get(node.inputs().get(input));
    if (value == null) {
      throw new AnalysisException(
          "reads '" + node.inputs().get(input) + "', whose shape is not known");
    }
    return value;
  }

  TensorInfo data(int input) {
    if (any(input).holdsBatchSize()) {
      throw AnalysisException.byBatchSize();
    }
    return any(input);
  }

  /** All inputs that are given, as {@link #any} has them. */
  List<TensorInfo> all() {
    return IntStream.range(0, node.inputs().size()).filter(this::has).mapToObj(this::any).toList();
  }

  /** An input into which no row may have gone. */
  TensorInfo weights(int input) {
    if (data(input).hasRows()) {
      throw new AnalysisException("takes its parameters from the batch");
    }
    return any(input);
  }

  /** The first input, of a node whose other inputs must be weights. */
  TensorInfo firstAmongWeights() {
    IntStream.range(1, node.inputs().size()).filter(this::has).forEach(this::weights);
    return data(0);
  }

  /** The elements of an input that describes a shape. */
  List<Long> sizes(int input) {
    List<Long> integers = any(input).integers();
    if (integers == null) {
      throw new AnalysisException("has a shape or an index that depends on data");
    }
    return integers;
  }

  List<Long> constants(int input) {
    weights(input);
    return sizes(input);
  }

  /** A list that later opsets moved from an attribute to an input. Empty if it is in neither. */
  List<Long> constants(int input, String attribute) {
    return has(input) ? constants(input) : node.integers(attribute);
  }

  /** As {@link #constants(int, String)}, for one number. */
  long constant(int input, String attribute) {
    if (constants(input, attribute).size() != 1) {
      throw new IllegalArgumentException("its " + attribute + " is not one number");
    }
    return constants(input, attribute).get(0);
  }

  Tensor tensor(int input) {
    Tensor tensor = stored.get(node.inputs().get(input));
    if (tensor == null) {
      throw new AnalysisException("has a parameter that is not a constant");
    }
    return tensor;
  }

  List<Integer> axes() {
    return ShapeRuleTable.forNode(node).axes().apply(this);
  }

  /** The first of {@link #axes}. */
  int axis() {
    return axes().get(0);
  }

  /** One element of a list that the node may lack. */
  long entry(String attribute, int index, long otherwise) {
    return node.has(attribute) ? node.integers(attribute).get(index) : otherwise;
  }

  long integer(String attribute, long otherwise) {
    return node.integer(attribute, otherwise);
  }
}
