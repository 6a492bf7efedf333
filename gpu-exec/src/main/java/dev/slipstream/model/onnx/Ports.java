package dev.slipstream.model.onnx;

import dev.slipstream.model.tensor.ElementType;
import dev.slipstream.model.tensor.Port;
import dev.slipstream.model.tensor.Shape;
import dev.slipstream.model.tensor.Signature;
import java.io.Serializable;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** Turns what a graph declares into the ports that engines speak of. */
final class Ports {
  private static final Shape OPEN_RANK = Shape.of(Shape.ANY, Shape.ANY);

  /** Exporters put one or two after a ZipMap, and a damaged file may have a ring of them. */
  private static final int MAX_IDENTITIES = 64;

  private final Map<String, Node> producers;

  /** Many outputs may name one long list. */
  private final IdentityHashMap<Node, List<Serializable>> keysOfZipMaps = new IdentityHashMap<>();

  private Ports(Graph graph) {
    producers = graph.producers();
  }

  static Signature of(Graph graph) {
    return new Signature(
        graph.inputs().stream().map(input -> tensor("input", input)).toList(),
        graph.outputs().stream().map(new Ports(graph)::output).toList());
  }

  private Port output(ValueInfo output) {
    Node node = source(output.name());
    if (node == null
        || !node.domain().equals(Node.ML_DOMAIN)
        || !node.operator().equals("ZipMap")) {
      return tensor("output", output);
    }
    List<Serializable> keys = keysOfZipMaps.computeIfAbsent(node, Ports::keys);
    return new Port(output.name(), ElementType.FLOAT, Shape.of(Shape.ANY, keys.size()), keys);
  }

  private static List<Serializable> keys(Node zipMap) {
    List<Serializable> keys = new ArrayList<>(zipMap.strings("classlabels_strings"));
    if (keys.isEmpty()) {
      keys.addAll(zipMap.integers("classlabels_int64s"));
    }
    if (keys.isEmpty()) {
      throw new IllegalArgumentException("the model's " + zipMap + " has no keys");
    }
    return List.copyOf(keys);
  }

  /** The node that makes a value, seen through Identity nodes. */
  private @Nullable Node source(String value) {
    Node node = producers.get(value);
    for (int left = MAX_IDENTITIES; left > 0 && node != null; left--) {
      if (!node.operator().equals("Identity") || node.inputs().isEmpty()) {
        break;
      }
      node = producers.get(node.inputs().get(0));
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
