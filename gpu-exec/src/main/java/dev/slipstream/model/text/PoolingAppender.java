package dev.slipstream.model.text;

import dev.slipstream.model.onnx.ModelParser;
import dev.slipstream.model.onnx.OnnxDataTypes;
import dev.slipstream.model.onnx.proto.AttributeProto;
import dev.slipstream.model.onnx.proto.AttributeProto.AttributeType;
import dev.slipstream.model.onnx.proto.GraphProto;
import dev.slipstream.model.onnx.proto.ModelProto;
import dev.slipstream.model.tensor.ElementType;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;

/**
 * Rewrites an encoder so that its one output is the embedding. Pooling then runs wherever the model
 * does, and the tokens' vectors never leave there. The operators read alike in every opset.
 */
public final class PoolingAppender {
  private final GraphProto.Builder graph;
  private int values;

  private PoolingAppender(GraphProto.Builder graph) {
    this.graph = graph;
  }

  public static void write(byte[] bytes, EncoderConfig encoder, Path file) throws IOException {
    ModelProto.Builder model = ModelParser.parseWhole(bytes).toBuilder();
    new PoolingAppender(model.getGraphBuilder()).addHead(encoder);
    try (OutputStream out = Files.newOutputStream(file)) {
      model.build().writeTo(out);
    }
  }

  private void addHead(EncoderConfig encoder) {
    String embedding =
        switch (encoder.pooling()) {
          case MEAN -> mean(encoder.hidden());
          case CLS ->
              node(
                  "Gather",
                  List.of(encoder.hidden(), constant(List.of(0L))),
                  OnnxDataTypes.integerAttribute("axis", 1));
          case OWN -> encoder.hidden();
        };
    embedding = node("Flatten", List.of(embedding));
    if (encoder.normalized()) {
      embedding =
          node("LpNormalization", List.of(embedding), OnnxDataTypes.integerAttribute("p", 2));
    }
    graph.clearOutput();
    graph.addOutputBuilder().setName(embedding).setType(OnnxDataTypes.tensorOf(ElementType.FLOAT));
  }

  private String mean(String hidden) {
    AttributeProto toFloat =
        OnnxDataTypes.integerAttribute("to", OnnxDataTypes.code(ElementType.FLOAT));
    String mask = node("Cast", List.of(EncoderConfig.MASK), toFloat);
    String shares = node("LpNormalization", List.of(mask), OnnxDataTypes.integerAttribute("p", 1));
    String asRow = node("Reshape", List.of(shares, constant(List.of(0L, 1L, -1L))));
    return node("MatMul", List.of(asRow, hidden));
  }

  private String node(String operator, List<String> inputs, AttributeProto... attributes) {
    String output = "slipstream.pooling." + values++;
    graph
        .addNodeBuilder()
        .setOpType(operator)
        .addAllInput(inputs)
        .addOutput(output)
        .addAllAttribute(List.of(attributes));
    return output;
  }

  private String constant(List<Long> integers) {
    AttributeProto.Builder value =
        AttributeProto.newBuilder().setName("value").setType(AttributeType.TENSOR);
    value
        .getTBuilder()
        .addDims(integers.size())
        .setDataType(OnnxDataTypes.code(ElementType.INT64))
        .addAllInt64Data(integers);
    return node("Constant", List.of(), value.build());
  }
}
