package dev.slipstream.model.onnx;

import com.google.protobuf.ByteString;
import com.google.protobuf.CodedInputStream;
import com.google.protobuf.Descriptors.Descriptor;
import com.google.protobuf.Descriptors.FieldDescriptor;
import com.google.protobuf.DiscardUnknownFieldsParser;
import com.google.protobuf.Parser;
import com.google.protobuf.UnsafeByteOperations;
import com.google.protobuf.WireFormat;
import dev.slipstream.model.onnx.proto.GraphProto;
import dev.slipstream.model.onnx.proto.ModelProto;
import dev.slipstream.model.onnx.proto.TensorProto;
import java.io.IOException;

/**
 * Parses the bytes of an ONNX file, and shares them with the result. It counts the messages first,
 * because two bytes of a file can become a hundred on the heap, and protobuf has no limit on that.
 */
public final class ModelParser {
  private static final FieldDescriptor INITIALIZER =
      GraphProto.getDescriptor().findFieldByNumber(GraphProto.INITIALIZER_FIELD_NUMBER);

  private long parts;

  private ModelParser() {}

  /** Keeps the fields that our schema lacks, so the result can be changed and written again. */
  public static ModelProto parseWhole(byte[] bytes) throws IOException {
    return parse(bytes, ModelProto.parser());
  }

  static ModelProto parseKnownFields(byte[] bytes) throws IOException {
    return parse(bytes, DiscardUnknownFieldsParser.wrap(ModelProto.parser()));
  }

  private static ModelProto parse(byte[] bytes, Parser<ModelProto> parser) throws IOException {
    new ModelParser().count(CodedInputStream.newInstance(bytes), ModelProto.getDescriptor(), 0);
    return parseSharing(UnsafeByteOperations.unsafeWrap(bytes), parser);
  }

  /** Takes an initializer of a model that was parsed here. */
  static TensorProto parseInitializer(ByteString bytes) throws IOException {
    return parseSharing(bytes, DiscardUnknownFieldsParser.wrap(TensorProto.parser()));
  }

  private static <T> T parseSharing(ByteString bytes, Parser<T> parser) throws IOException {
    CodedInputStream in = bytes.newCodedInput();
    in.enableAliasing(true);
    // The count has bounded the depth.
    in.setRecursionLimit(Integer.MAX_VALUE);
    return parser.parseFrom(in);
  }

  private void count(CodedInputStream in, Descriptor type, int outerGraphs) throws IOException {
    int graphs = outerGraphs + (type.equals(GraphProto.getDescriptor()) ? 1 : 0);
    ModelLimits.GRAPH_DEPTH.check(graphs);
    for (int tag = in.readTag(); tag != 0; tag = in.readTag()) {
      FieldDescriptor field = type.findFieldByNumber(WireFormat.getTagFieldNumber(tag));
      if (field != null
          && (field.equals(INITIALIZER) || field.getType() == FieldDescriptor.Type.MESSAGE)
          && WireFormat.getTagWireType(tag) == WireFormat.WIRETYPE_LENGTH_DELIMITED) {
        ModelLimits.PARTS.check(field.isRepeated() ? ++parts : parts);
        int outerLimit = in.pushLimit(in.readRawVarint32());
        count(
            in,
            field.equals(INITIALIZER) ? TensorProto.getDescriptor() : field.getMessageType(),
            graphs);
        in.popLimit(outerLimit);
      } else {
        in.skipField(tag);
      }
    }
  }
}
