package dev.slipstream.model.onnx;

import dev.slipstream.model.tensor.ElementType;
import dev.slipstream.model.tensor.ModelPort;
import dev.slipstream.model.tensor.ModelSignature;
import dev.slipstream.model.tensor.Shape;
import java.io.Serializable;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** Turns what a graph declares into the ports that engines speak of. */
final class SignatureReader {
  private static final Shape OPEN_RANK = Shape.of(Shape.ANY, Shape.ANY);

  /** Exporters put one or two after a ZipMap, and a damaged file may have a ring of them. */
  private static final int MAX_IDENTITIES = 64;

  private final Map<String, OnnxNode> producers;

  /** Many outputs may name one long list. */
  private final IdentityHashMap<OnnxNode, List<Serializable>> keysOfZipMaps =
      new IdentityHashMap<>();

  private SignatureReader(OnnxGraph graph) {
    producers = graph.producers();
  }

  static ModelSignature of(OnnxGraph graph) {
    return new ModelSignature(
        graph.inputs().stream().map(input -> tensor("input", input)).toList(),
        graph.outputs().stream().map(new SignatureReader(graph)::output).toList());
  }

  private ModelPort output(ValueInfo output) {
    OnnxNode node = source(output.name());
    if (node == null
        || !node.domain().equals(OnnxNode.ML_DOMAIN)
        || !node.operator().equals("ZipMap")) {
      return tensor("output", output);
    }
    List<Serializable> keys = keysOfZipMaps.computeIfAbsent(node, SignatureReader::keys);
    return new ModelPort(output.name(), ElementType.FLOAT, Shape.of(Shape.ANY, keys.size()), keys);
  }

  private static List<Serializable> keys(OnnxNode zipMap) {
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
  private @Nullable OnnxNode source(String value) {
    OnnxNode node = producers.get(value);
    for (int left = MAX_IDENTITIES; left > 0 && node != null; left--) {
      if (!node.operator().equals("Identity") || node.inputs().isEmpty()) {
        break;
      }
      node = producers.get(node.inputs().get(0));
    }
    return node;
  }

  private static ModelPort tensor(String role, ValueInfo value) {
    Optional<ElementType> type = OnnxDataTypes.elementType(value.dataType());
    if (type.isEmpty()) {
      throw new IllegalArgumentException(
          "the model's %s '%s' %s; only tensors of %s are supported"
              .formatted(
                  role,
                  value.name(),
                  value.dataType() == 0
                      ? "is not a tensor"
                      : "has type " + OnnxDataTypes.name(value.dataType()),
                  Arrays.toString(ElementType.values())));
    }
    return new ModelPort(value.name(), type.get(), value.shape().orElse(OPEN_RANK));
  }
}
