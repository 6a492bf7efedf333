package dev.slipstream.gpu.text;

import com.google.protobuf.ByteString;
import com.google.protobuf.CodedInputStream;
import com.google.protobuf.UnknownFieldSet;
import com.google.protobuf.UnknownFieldSet.Field;
import com.google.protobuf.UnsafeByteOperations;
import dev.slipstream.gpu.onnx.DataTypes;
import dev.slipstream.gpu.tensor.ElementType;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;

/**
 * Rewrites an encoder so that its one output is the embedding. Pooling then runs wherever the model
 * does, and the tokens' vectors never leave there. The operators read alike in every opset.
 */
public final class PooledModel {
  private static final int MODEL_GRAPH = 7;
  private static final int GRAPH_NODE = 1;
  private static final int GRAPH_OUTPUT = 12;
  private static final int NODE_INPUT = 1;
  private static final int NODE_OUTPUT = 2;
  private static final int NODE_OPERATOR = 4;
  private static final int NODE_ATTRIBUTE = 5;
  private static final int NAME = 1;
  private static final int ATTRIBUTE_INTEGER = 3;
  private static final int ATTRIBUTE_TENSOR = 5;
  private static final int ATTRIBUTE_KIND = 20;
  private static final int KIND_INTEGER = 2;
  private static final int KIND_TENSOR = 4;
  private static final int TENSOR_DIMENSIONS = 1;
  private static final int TENSOR_TYPE = 2;
  private static final int TENSOR_INTEGERS = 7;
  private static final int VALUE_TYPE = 2;
  private static final int TYPE_TENSOR = 1;
  private static final int TYPE_ELEMENTS = 1;

  private final UnknownFieldSet.Builder graph;
  private int values;

  private PooledModel(UnknownFieldSet graph) {
    this.graph = graph.toBuilder().clearField(GRAPH_OUTPUT);
  }

  public static void write(byte[] model, Encoder encoder, Path file) throws IOException {
    UnknownFieldSet whole = parse(UnsafeByteOperations.unsafeWrap(model));
    PooledModel pooled =
        new PooledModel(
            parse(ByteString.copyFrom(whole.getField(MODEL_GRAPH).getLengthDelimitedList())));
    pooled.addHead(encoder);
    try (OutputStream out = Files.newOutputStream(file)) {
      whole.toBuilder()
          .clearField(MODEL_GRAPH)
          .mergeLengthDelimitedField(MODEL_GRAPH, bytes(pooled.graph))
          .build()
          .writeTo(out);
    }
  }

  /** Shares the bytes, most of which are weights. */
  private static UnknownFieldSet parse(ByteString bytes) throws IOException {
    CodedInputStream in = bytes.newCodedInput();
    in.enableAliasing(true);
    return UnknownFieldSet.parseFrom(in);
  }

  private void addHead(Encoder encoder) {
    String embedding =
        switch (encoder.pooling()) {
          case MEAN -> mean(encoder.hidden());
          case CLS ->
              node("Gather", List.of(encoder.hidden(), constant(List.of(0L))), integer("axis", 1));
          case OWN -> encoder.hidden();
        };
    embedding = node("Flatten", List.of(embedding));
    if (encoder.normalized()) {
      embedding = node("LpNormalization", List.of(embedding), integer("p", 2));
    }
    ByteString floats =
        bytes(
            UnknownFieldSet.newBuilder()
                .mergeVarintField(TYPE_ELEMENTS, DataTypes.code(ElementType.FLOAT)));
    ByteString type =
        bytes(UnknownFieldSet.newBuilder().mergeLengthDelimitedField(TYPE_TENSOR, floats));
    graph.mergeLengthDelimitedField(
        GRAPH_OUTPUT, bytes(named(embedding).mergeLengthDelimitedField(VALUE_TYPE, type)));
  }

  private String mean(String hidden) {
    String mask =
        node("Cast", List.of(Encoder.MASK), integer("to", DataTypes.code(ElementType.FLOAT)));
    String shares = node("LpNormalization", List.of(mask), integer("p", 1));
    String asRow = node("Reshape", List.of(shares, constant(List.of(0L, 1L, -1L))));
    return node("MatMul", List.of(asRow, hidden));
  }

  private String node(String operator, List<String> inputs, ByteString... attributes) {
    String output = "slipstream.pooling." + values++;
    UnknownFieldSet.Builder node =
        UnknownFieldSet.newBuilder()
            .mergeLengthDelimitedField(NODE_OUTPUT, ByteString.copyFromUtf8(output))
            .mergeLengthDelimitedField(NODE_OPERATOR, ByteString.copyFromUtf8(operator));
    inputs.forEach(
        input -> node.mergeLengthDelimitedField(NODE_INPUT, ByteString.copyFromUtf8(input)));
    List.of(attributes)
        .forEach(attribute -> node.mergeLengthDelimitedField(NODE_ATTRIBUTE, attribute));
    graph.mergeLengthDelimitedField(GRAPH_NODE, bytes(node));
    return output;
  }

  private String constant(List<Long> integers) {
    Field.Builder elements = Field.newBuilder();
    integers.forEach(elements::addVarint);
    UnknownFieldSet.Builder tensor =
        UnknownFieldSet.newBuilder()
            .mergeVarintField(TENSOR_DIMENSIONS, integers.size())
            .mergeVarintField(TENSOR_TYPE, DataTypes.code(ElementType.INT64))
            .addField(TENSOR_INTEGERS, elements.build());
    return node(
        "Constant",
        List.of(),
        bytes(
            named("value")
                .mergeVarintField(ATTRIBUTE_KIND, KIND_TENSOR)
                .mergeLengthDelimitedField(ATTRIBUTE_TENSOR, bytes(tensor))));
  }

  private static ByteString integer(String name, int value) {
    return bytes(
        named(name)
            .mergeVarintField(ATTRIBUTE_KIND, KIND_INTEGER)
            .mergeVarintField(ATTRIBUTE_INTEGER, value));
  }

  private static UnknownFieldSet.Builder named(String name) {
    return UnknownFieldSet.newBuilder()
        .mergeLengthDelimitedField(NAME, ByteString.copyFromUtf8(name));
  }

  private static ByteString bytes(UnknownFieldSet.Builder message) {
    return message.build().toByteString();
  }
}
