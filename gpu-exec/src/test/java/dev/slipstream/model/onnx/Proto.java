package dev.slipstream.model.onnx;

import com.google.protobuf.ByteString;
import com.google.protobuf.UnknownFieldSet;
import java.util.List;

/** Writes a protobuf message, field by field. */
public final class Proto {
  private final UnknownFieldSet.Builder fields = UnknownFieldSet.newBuilder();

  /** Takes a float, an integer, a string, bytes, a message, or a list of those. */
  public Proto add(int number, Object value) {
    if (value instanceof List<?> list) {
      list.forEach(each -> add(number, each));
      return this;
    }
    UnknownFieldSet.Field.Builder field = UnknownFieldSet.Field.newBuilder();
    if (value instanceof Float real) {
      field.addFixed32(Float.floatToIntBits(real));
    } else if (value instanceof Number integer) {
      field.addVarint(integer.longValue());
    } else if (value instanceof String text) {
      field.addLengthDelimited(ByteString.copyFromUtf8(text));
    } else {
      field.addLengthDelimited(
          ByteString.copyFrom(value instanceof Proto nested ? nested.bytes() : (byte[]) value));
    }
    fields.mergeField(number, field.build());
    return this;
  }

  public byte[] bytes() {
    return fields.build().toByteArray();
  }
}
