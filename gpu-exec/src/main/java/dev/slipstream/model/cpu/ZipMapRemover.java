package dev.slipstream.model.cpu;

import dev.slipstream.model.onnx.ModelParser;
import dev.slipstream.model.onnx.OnnxDataTypes;
import dev.slipstream.model.onnx.OnnxModel;
import dev.slipstream.model.onnx.OnnxNode;
import dev.slipstream.model.onnx.proto.GraphProto;
import dev.slipstream.model.onnx.proto.ModelProto;
import dev.slipstream.model.onnx.proto.NodeProto;
import dev.slipstream.model.tensor.ElementType;
import dev.slipstream.model.tensor.ModelPort;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashSet;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Stream;

/**
 * Rewrites a model so that a ZipMap output is the floats that went into it. ONNX Runtime would
 * build a map for each row, once in C++ and once in Java, which takes longer than most such models.
 */
final class ZipMapRemover {
  private ZipMapRemover() {}

  /** Empty if there is nothing to rewrite. */
  static Optional<byte[]> remove(Path file, OnnxModel parsed) throws IOException {
    Set<String> maps = new HashSet<>();
    Map<String, OnnxNode> producers = parsed.graph().producers();
    for (ModelPort output : parsed.signature().outputs()) {
      if (!output.mapKeys().isEmpty()) {
        addWithSources(output.name(), producers, maps);
      }
    }
    if (maps.isEmpty()) {
      return Optional.empty();
    }
    ModelProto.Builder model = ModelParser.parseWhole(Files.readAllBytes(file)).toBuilder();
    GraphProto.Builder graph = model.getGraphBuilder();
    for (NodeProto.Builder node : graph.getNodeBuilderList()) {
      if (node.getOutputList().stream().anyMatch(maps::contains)) {
        node.setOpType("Identity").clearDomain().clearOverload().clearAttribute();
      }
    }
    Stream.concat(graph.getOutputBuilderList().stream(), graph.getValueInfoBuilderList().stream())
        .filter(value -> maps.contains(value.getName()))
        .forEach(value -> value.setType(OnnxDataTypes.tensorOf(ElementType.FLOAT)));
    if (!parsed.opsets().containsKey("")) {
      model.addOpsetImportBuilder().setVersion(13);
    }
    return Optional.of(model.build().toByteArray());
  }

  /** An output may be reached from its ZipMap through Identity nodes. */
  private static void addWithSources(
      String output, Map<String, OnnxNode> producers, Set<String> maps) {
    String value = output;
    while (maps.add(value)) {
      OnnxNode producer = Objects.requireNonNull(producers.get(value));
      if (producer.operator().equals("Identity")) {
        value = producer.inputs().get(0);
      }
    }
  }
}
