package dev.slipstream.search;

import com.google.protobuf.UnsafeByteOperations;
import dev.slipstream.model.onnx.OnnxDataTypes;
import dev.slipstream.model.onnx.OnnxModel;
import dev.slipstream.model.onnx.proto.GraphProto;
import dev.slipstream.model.onnx.proto.ModelProto;
import dev.slipstream.model.onnx.proto.NodeProto;
import dev.slipstream.model.onnx.proto.TensorProto;
import dev.slipstream.model.onnx.proto.ValueInfoProto;
import dev.slipstream.model.tensor.ElementType;
import dev.slipstream.model.tensor.ModelSignature;
import dev.slipstream.model.tensor.Shape;
import dev.slipstream.model.tensor.Tensor;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.List;

/** The ONNX models that multiply queries by items. Both have one row for each vector. */
final class ProductModels {
  private static final int IR_VERSION = 8;
  private static final int OPSET = 17;

  private ProductModels() {}

  /** From queries and items to the bound of every pair. */
  static byte[] allBounds() {
    GraphProto.Builder graph = multiplying();
    graph.addInput(port("items", ElementType.FLOAT)).addOutput(port("bounds", ElementType.FLOAT));
    return finish(graph);
  }

  /**
   * From queries to the {@code count} groups of items with the highest bounds, highest first: those
   * bounds, and the groups' numbers. The items are its weights.
   */
  static byte[] bestGroups(Tensor items, int groupSize, int count) {
    GraphProto.Builder graph = multiplying();
    graph.addInitializer(
        constant("items", ElementType.FLOAT, items.shape().dimensions())
            .setRawData(UnsafeByteOperations.unsafeWrap(items.bytes()))
            .build()
            .toByteString());
    addIntegers(graph, "shape", List.of(0L, -1L, (long) groupSize));
    addIntegers(graph, "count", List.of((long) count));
    node(graph, "Reshape", "bounds", "shape").addOutput("grouped");
    node(graph, "ReduceMax", "grouped")
        .addOutput("maxima")
        .addAttribute(OnnxDataTypes.integersAttribute("axes", List.of(2L)))
        .addAttribute(OnnxDataTypes.integerAttribute("keepdims", 0));
    node(graph, "TopK", "maxima", "count").addOutput("highest").addOutput("groups");
    graph
        .addOutput(port("highest", ElementType.FLOAT))
        .addOutput(port("groups", ElementType.INT64));
    return finish(graph);
  }

  /** That of {@link #bestGroups}, without the copy of the items that making the model takes. */
  static ModelSignature bestGroupsSignature() {
    try {
      return OnnxModel.parse(bestGroups(Tensor.zeros(ElementType.FLOAT, Shape.of(1, 1)), 1, 1))
          .signature();
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  private static GraphProto.Builder multiplying() {
    GraphProto.Builder graph = GraphProto.newBuilder().addInput(port("queries", ElementType.FLOAT));
    node(graph, "Gemm", "queries", "items")
        .addOutput("bounds")
        .addAttribute(OnnxDataTypes.integerAttribute("transB", 1));
    return graph;
  }

  private static byte[] finish(GraphProto.Builder graph) {
    ModelProto.Builder model = ModelProto.newBuilder().setIrVersion(IR_VERSION).setGraph(graph);
    model.addOpsetImportBuilder().setVersion(OPSET);
    return model.build().toByteArray();
  }

  private static NodeProto.Builder node(
      GraphProto.Builder graph, String operator, String... inputs) {
    return graph.addNodeBuilder().setOpType(operator).addAllInput(List.of(inputs));
  }

  private static ValueInfoProto.Builder port(String name, ElementType type) {
    return ValueInfoProto.newBuilder().setName(name).setType(OnnxDataTypes.tensorOf(type));
  }

  private static TensorProto.Builder constant(String name, ElementType type, List<Long> shape) {
    return OnnxDataTypes.tensor(type).setName(name).addAllDims(shape);
  }

  private static void addIntegers(GraphProto.Builder graph, String name, List<Long> values) {
    graph.addInitializer(
        constant(name, ElementType.INT64, List.of((long) values.size()))
            .addAllInt64Data(values)
            .build()
            .toByteString());
  }
}
