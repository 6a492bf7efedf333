package dev.slipstream.model.onnx;

import com.google.protobuf.ByteString;
import com.google.protobuf.InvalidProtocolBufferException;
import com.google.protobuf.UnknownFieldSet;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Random;
import java.util.stream.Stream;

/** Damages a model, mostly so that it is still protobuf and gets past the reader. */
final class Mutations {
  static final List<Long> EDGES =
      List.of(
          0L,
          1L,
          2L,
          3L,
          7L,
          -1L,
          -2L,
          64L,
          65L,
          1000L,
          1L << 16,
          1_000_000_007L,
          (1L << 31) - 1,
          1L << 31,
          1L << 32,
          1L << 62,
          Long.MAX_VALUE,
          Long.MIN_VALUE);

  /** A field's value: a number, the bits of a float, bytes, or a list of fields. */
  private static final class Field {
    final int number;
    final List<Field> siblings;
    Object value;

    Field(int number, Object value, List<Field> siblings) {
      this.number = number;
      this.value = value;
      this.siblings = siblings;
    }
  }

  private record Nested(List<Field> fields) {}

  private final Random random;
  private final List<Field> all = new ArrayList<>();

  private Mutations(Random random) {
    this.random = random;
  }

  static byte[] of(byte[] original, Random random) throws InvalidProtocolBufferException {
    if (random.nextInt(8) == 0) {
      return ofBytes(original, random);
    }
    Mutations mutations = new Mutations(random);
    Nested model = mutations.read(UnknownFieldSet.parseFrom(original));
    for (int left = 1 + random.nextInt(3); left > 0; left--) {
      mutations.change(mutations.any(mutations.all));
    }
    return write(model).bytes();
  }

  static byte[] ofBytes(byte[] original, Random random) {
    byte[] bytes = original.clone();
    for (int left = 1 + random.nextInt(3); left > 0 && bytes.length > 0; left--) {
      bytes[random.nextInt(bytes.length)] = (byte) random.nextInt();
    }
    return random.nextInt(4) == 0 ? Arrays.copyOf(bytes, random.nextInt(bytes.length + 1)) : bytes;
  }

  private Nested read(UnknownFieldSet message) {
    List<Field> fields = new ArrayList<>();
    message
        .asMap()
        .forEach(
            (number, field) ->
                Stream.of(
                        field.getVarintList(),
                        field.getFixed32List().stream().map(Float::intBitsToFloat).toList(),
                        field.getLengthDelimitedList().stream().map(this::read).toList())
                    .flatMap(List::stream)
                    .forEach(value -> fields.add(new Field(number, value, fields))));
    all.addAll(fields);
    return new Nested(fields);
  }

  /** With no schema, what reads as a message and is written back the same is taken for one. */
  private Object read(ByteString bytes) {
    try {
      UnknownFieldSet message = UnknownFieldSet.parseFrom(bytes);
      boolean isMessage =
          !bytes.toStringUtf8().matches("[ -~]*")
              && message.toByteString().equals(bytes)
              && message.asMap().values().stream()
                  .allMatch(
                      field -> field.getGroupList().isEmpty() && field.getFixed64List().isEmpty());
      return isMessage ? read(message) : bytes.toByteArray();
    } catch (InvalidProtocolBufferException e) {
      return bytes.toByteArray();
    }
  }

  private static Proto write(Nested message) {
    Proto proto = new Proto();
    for (Field field : message.fields) {
      proto.add(field.number, field.value instanceof Nested nested ? write(nested) : field.value);
    }
    return proto;
  }

  private void change(Field field) {
    int kind = random.nextInt(6);
    if (kind == 0) {
      field.siblings.remove(field);
    } else if (kind == 1) {
      field.siblings.add(new Field(field.number, field.value, field.siblings));
    } else if (field.value instanceof Long) {
      field.value = any(EDGES);
    } else if (field.value instanceof Float) {
      field.value = any(List.of(0f, -1f, Float.NaN, Float.MAX_VALUE, Float.NEGATIVE_INFINITY));
    } else if (field.value instanceof byte[] bytes) {
      field.value = change(bytes, field.number);
    } else {
      Collections.shuffle(((Nested) field.value).fields, random);
    }
  }

  /** Puts an edge among raw integers, or another name or operator in the place of this one. */
  private Object change(byte[] bytes, int number) {
    if (bytes.length >= Long.BYTES && bytes[Long.BYTES - 1] <= 0) {
      return ByteBuffer.wrap(bytes.clone())
          .order(ByteOrder.LITTLE_ENDIAN)
          .putLong(random.nextInt(bytes.length / Long.BYTES) * Long.BYTES, any(EDGES))
          .array();
    }
    return any(all.stream()
            .filter(other -> other.number == number && other.value instanceof byte[])
            .toList())
        .value;
  }

  private <T> T any(List<T> choices) {
    return choices.get(random.nextInt(choices.size()));
  }
}
