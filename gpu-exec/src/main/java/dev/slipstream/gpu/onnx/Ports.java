package dev.slipstream.gpu.onnx;

import dev.slipstream.gpu.tensor.ElementType;
import dev.slipstream.gpu.tensor.Port;
import dev.slipstream.gpu.tensor.Shape;
import dev.slipstream.gpu.tensor.Signature;
import java.io.Serializable;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;

/** Turns what a graph declares into the ports that engines speak of. */
final class Ports {
  private static final Shape OPEN_RANK = Shape.of(Shape.ANY, Shape.ANY);

  private Ports() {}

  static Signature of(Graph graph) {
    return new Signature(
        graph.inputs().stream().map(input -> tensor("input", input)).toList(),
        graph.outputs().stream().map(output -> output(graph, output)).toList());
  }

  private static Port output(Graph graph, ValueInfo output) {
    Optional<Node> zipMap =
        source(graph, output.name())
            .filter(node -> node.domain().equals(Node.ML_DOMAIN))
            .filter(node -> node.operator().equals("ZipMap"));
    if (zipMap.isEmpty()) {
      return tensor("output", output);
    }
    List<Serializable> keys = new ArrayList<>(zipMap.get().strings("classlabels_strings"));
    if (keys.isEmpty()) {
      keys.addAll(zipMap.get().integers("classlabels_int64s"));
    }
    return new Port(output.name(), ElementType.FLOAT, Shape.of(Shape.ANY, keys.size()), keys);
  }

  /** The node that makes a value, seen through Identity nodes. */
  private static Optional<Node> source(Graph graph, String value) {
    Optional<Node> node = graph.producer(value);
    for (int left = graph.nodes().size(); left > 0 && node.isPresent(); left--) {
      if (!node.get().operator().equals("Identity") || node.get().inputs().isEmpty()) {
        break;
      }
      node = graph.producer(node.get().inputs().get(0));
    }
    return node;
  }

  private static Port tensor(String role, ValueInfo value) {
    Optional<ElementType> type = DataTypes.elementType(value.dataType());
    if (type.isEmpty()) {
      throw new IllegalArgumentException(
          "the model's %s '%s' %s; only tensors of %s are supported"
              .formatted(
                  role,
                  value.name(),
                  value.dataType() == 0
                      ? "is not a tensor"
                      : "has type " + DataTypes.name(value.dataType()),
                  Arrays.toString(ElementType.values())));
    }
    return new Port(value.name(), type.get(), value.shape().orElse(OPEN_RANK));
  }
}
