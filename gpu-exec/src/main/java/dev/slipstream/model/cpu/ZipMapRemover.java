package dev.slipstream.model.cpu;

import dev.slipstream.model.onnx.GraphEditor;
import dev.slipstream.model.onnx.OnnxDataTypes;
import dev.slipstream.model.onnx.OnnxModel;
import dev.slipstream.model.onnx.OnnxNode;
import dev.slipstream.model.onnx.proto.GraphProto;
import dev.slipstream.model.onnx.proto.NodeProto;
import dev.slipstream.model.tensor.ElementType;
import dev.slipstream.model.tensor.ModelPort;
import java.io.IOException;
import java.util.HashSet;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.stream.Stream;

/**
 * Rewrites a model so that a ZipMap output is the floats that went into it. ONNX Runtime would
 * build a map for each row, once in C++ and once in Java, which takes longer than most such models.
 */
final class ZipMapRemover {
  private static final int LEAST_OPSET = 7;

  private ZipMapRemover() {}

  static boolean applies(OnnxModel model) {
    return model.signature().outputs().stream().anyMatch(output -> !output.mapKeys().isEmpty());
  }

  static byte[] remove(byte[] bytes, OnnxModel parsed) throws IOException {
    Set<String> maps = new HashSet<>();
    Map<String, OnnxNode> producers = parsed.graph().producers();
    for (ModelPort output : parsed.signature().outputs()) {
      if (!output.mapKeys().isEmpty()) {
        addWithSources(output.name(), producers, maps);
      }
    }
    GraphEditor editor = new GraphEditor(bytes, "maps");
    GraphProto.Builder graph = editor.graph();
    for (NodeProto.Builder node : graph.getNodeBuilderList()) {
      if (node.getOutputList().stream().anyMatch(maps::contains)) {
        node.setOpType("Identity").clearDomain().clearOverload().clearAttribute();
      }
    }
    Stream.concat(graph.getOutputBuilderList().stream(), graph.getValueInfoBuilderList().stream())
        .filter(value -> maps.contains(value.getName()))
        .forEach(value -> value.setType(OnnxDataTypes.tensorOf(ElementType.FLOAT)));
    editor.raiseOpsetTo(LEAST_OPSET);
    return editor.build().toByteArray();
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
