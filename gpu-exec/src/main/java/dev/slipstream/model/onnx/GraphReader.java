package dev.slipstream.model.onnx;

import com.google.protobuf.ByteString;
import dev.slipstream.model.onnx.proto.AttributeProto;
import dev.slipstream.model.onnx.proto.AttributeProto.AttributeType;
import dev.slipstream.model.onnx.proto.GraphProto;
import dev.slipstream.model.onnx.proto.NodeProto;
import dev.slipstream.model.onnx.proto.SparseTensorProto;
import dev.slipstream.model.onnx.proto.TensorProto;
import dev.slipstream.model.onnx.proto.TensorShapeProto;
import dev.slipstream.model.onnx.proto.TypeProto;
import dev.slipstream.model.onnx.proto.ValueInfoProto;
import dev.slipstream.model.tensor.Shape;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Stream;

/** Reads ONNX's GraphProto, and the nodes, attributes and types in it. */
final class GraphReader {

  private final TensorReader tensors;
  private final List<InlinedNodeCounter.Name> calls = new ArrayList<>();
  private int nodeCount;

  GraphReader(ExternalDataFiles sideFiles) {
    tensors = new TensorReader(sideFiles);
  }

  /** The standard domain has two spellings. */
  static String domain(String written) {
    return written.equals("ai.onnx") ? "" : written;
  }

  OnnxGraph graph(GraphProto graph) throws IOException {
    ModelLimits.PORTS.check(graph.getOutputCount());
    List<OnnxNode> nodes = nodes(graph.getNodeList());
    Map<String, StoredTensor> initializers = new LinkedHashMap<>();
    for (ByteString bytes : graph.getInitializerList()) {
      TensorProto tensor = ModelParser.parseInitializer(bytes);
      initializers.put(tensor.getName(), tensors.read(tensor));
    }
    for (SparseTensorProto sparse : graph.getSparseInitializerList()) {
      initializers.put(sparse.getValues().getName(), tensors.readSparse(sparse));
    }
    List<ValueInfo> inputs =
        values(graph.getInputList()).stream()
            .filter(input -> !initializers.containsKey(input.name()))
            .toList();
    ModelLimits.PORTS.check(inputs.size());
    return new OnnxGraph(
        nodes, Collections.unmodifiableMap(initializers), inputs, values(graph.getOutputList()));
  }

  /** What each node calls that has been read since this was last asked, in subgraphs too. */
  List<InlinedNodeCounter.Name> takeCalls() {
    List<InlinedNodeCounter.Name> taken = List.copyOf(calls);
    calls.clear();
    return taken;
  }

  List<OnnxNode> nodes(List<NodeProto> protos) throws IOException {
    nodeCount += protos.size();
    ModelLimits.NODES.check(nodeCount);
    List<OnnxNode> nodes = new ArrayList<>();
    for (NodeProto node : protos) {
      String domain = domain(node.getDomain());
      calls.add(new InlinedNodeCounter.Name(domain, node.getOpType(), node.getOverload()));
      nodes.add(
          new OnnxNode(
              node.getName(),
              domain,
              node.getOpType(),
              List.copyOf(node.getInputList()),
              List.copyOf(node.getOutputList()),
              attributes(node.getAttributeList())));
    }
    return List.copyOf(nodes);
  }

  Map<String, OnnxAttribute> attributes(List<AttributeProto> protos) throws IOException {
    Map<String, OnnxAttribute> attributes = new LinkedHashMap<>();
    for (AttributeProto attribute : protos) {
      attributes.put(attribute.getName(), attribute(attribute));
    }
    return Collections.unmodifiableMap(attributes);
  }

  private OnnxAttribute attribute(AttributeProto proto) throws IOException {
    // Read whatever type the attribute claims, so that no side file goes unlisted.
    List<StoredTensor> held = new ArrayList<>();
    for (TensorProto tensor : withOne(proto.getTensorsList(), proto.hasT(), proto.getT())) {
      held.add(tensors.read(tensor));
    }
    for (SparseTensorProto sparse :
        withOne(proto.getSparseTensorsList(), proto.hasSparseTensor(), proto.getSparseTensor())) {
      held.add(tensors.readSparse(sparse));
    }
    List<OnnxGraph> graphs = new ArrayList<>();
    for (GraphProto graph : withOne(proto.getGraphsList(), proto.hasG(), proto.getG())) {
      graphs.add(graph(graph));
    }
    if (!graphs.isEmpty()) {
      return new OnnxAttribute.Graphs(List.copyOf(graphs));
    }
    if (!held.isEmpty()) {
      return new OnnxAttribute.Tensors(List.copyOf(held));
    }
    return proto.getRefAttrName().isEmpty() ? plain(proto) : new OnnxAttribute.Other();
  }

  private static OnnxAttribute plain(AttributeProto proto) {
    return switch (proto.getType() == AttributeType.UNDEFINED
        ? typeOfContent(proto)
        : proto.getType()) {
      case FLOAT -> new OnnxAttribute.Floats(List.of(proto.getF()));
      case FLOATS -> new OnnxAttribute.Floats(proto.getFloatsList());
      case INT -> new OnnxAttribute.Integers(List.of(proto.getI()));
      case INTS -> new OnnxAttribute.Integers(proto.getIntsList());
      case STRING -> new OnnxAttribute.Strings(List.of(proto.getS()));
      case STRINGS -> new OnnxAttribute.Strings(List.copyOf(proto.getStringsList()));
      default -> new OnnxAttribute.Other();
    };
  }

  /** The oldest files state no type. Each type is numbered one below the field that holds it. */
  private static AttributeType typeOfContent(AttributeProto proto) {
    return proto.getAllFields().keySet().stream()
        .map(field -> AttributeType.forNumber(field.getNumber() - 1))
        .filter(type -> type != null && type != AttributeType.UNDEFINED)
        .findFirst()
        .orElse(AttributeType.UNDEFINED);
  }

  private static <T> List<T> withOne(List<T> many, boolean hasOne, T one) {
    return hasOne ? Stream.concat(many.stream(), Stream.of(one)).toList() : many;
  }

  private static List<ValueInfo> values(List<ValueInfoProto> protos) throws IOException {
    List<ValueInfo> values = new ArrayList<>();
    for (ValueInfoProto value : protos) {
      TypeProto.Tensor tensor = value.getType().getTensorType();
      values.add(
          new ValueInfo(
              value.getName(),
              tensor.getElemType(),
              tensor.hasShape() ? Optional.of(shape(tensor.getShape())) : Optional.empty()));
    }
    return List.copyOf(values);
  }

  private static Shape shape(TensorShapeProto shape) throws IOException {
    ModelLimits.RANK.check(shape.getDimCount());
    return new Shape(
        shape.getDimList().stream()
            .map(size -> size.hasDimValue() ? Math.max(Shape.ANY, size.getDimValue()) : Shape.ANY)
            .toList());
  }
}
