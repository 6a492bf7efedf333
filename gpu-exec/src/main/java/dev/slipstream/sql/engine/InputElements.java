package dev.slipstream.sql.engine;

import dev.slipstream.model.tensor.ElementType;
import dev.slipstream.model.tensor.Shape;
import dev.slipstream.model.tensor.Tensor;
import java.io.Serializable;
import java.math.BigDecimal;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.ArrayList;
import java.util.List;
import org.apache.spark.sql.catalyst.expressions.SpecializedGetters;
import org.apache.spark.sql.catalyst.expressions.UnsafeArrayData;
import org.apache.spark.sql.types.BooleanType;
import org.apache.spark.sql.types.ByteType;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.DecimalType;
import org.apache.spark.sql.types.DoubleType;
import org.apache.spark.sql.types.FloatType;
import org.apache.spark.sql.types.IntegerType;
import org.apache.spark.sql.types.LongType;
import org.apache.spark.sql.types.ShortType;
import org.apache.spark.unsafe.Platform;
import org.apache.spark.unsafe.types.UTF8String;

/**
 * The elements of one input, for the rows of a batch, cast to the model's type as they are added.
 */
final class InputElements {
  private final ElementType type;
  private ByteBuffer bytes = ByteBuffer.allocate(0);
  private List<String> strings = new ArrayList<>();
  private long stringBytes;
  private int lastBatchBytes;

  InputElements(ElementType type) {
    this.type = type;
  }

  long sizeInBytes() {
    return bytes.position() + stringBytes;
  }

  /** Call before adding so many elements. */
  void reserve(int count) {
    int needed = Math.addExact(bytes.position(), Math.multiplyExact(count, type.bytes()));
    if (needed > bytes.capacity()) {
      int capacity = Math.max(Math.max(needed, lastBatchBytes), 2 * bytes.position());
      bytes = ByteBuffer.allocate(capacity).order(ByteOrder.LITTLE_ENDIAN).put(bytes.flip());
    }
  }

  /** Whether an array of this type can be copied as it is. */
  boolean isLaidOutAs(DataType source) {
    return type != ElementType.STRING
        && type != ElementType.UINT8
        && OutputRows.typeOf(type).equals(source);
  }

  void copy(UnsafeArrayData array) {
    int length = array.numElements() * type.bytes();
    long start =
        array.getBaseOffset() + UnsafeArrayData.calculateHeaderPortionInBytes(array.numElements());
    long destination = (long) Platform.BYTE_ARRAY_OFFSET + bytes.position();
    Platform.copyMemory(array.getBaseObject(), start, bytes.array(), destination, length);
    bytes.position(bytes.position() + length);
  }

  /**
   * Adds a value that is not null.
   *
   * @throws ArithmeticException if the model's type cannot hold it, beyond a float's rounding
   */
  void add(SpecializedGetters values, int index, DataType source) {
    if (source instanceof FloatType) {
      add((double) values.getFloat(index));
    } else if (source instanceof DoubleType) {
      add(values.getDouble(index));
    } else if (source instanceof LongType) {
      add(values.getLong(index));
    } else if (source instanceof IntegerType) {
      add((long) values.getInt(index));
    } else if (source instanceof ShortType) {
      add((long) values.getShort(index));
    } else if (source instanceof ByteType) {
      add((long) values.getByte(index));
    } else if (source instanceof DecimalType decimal) {
      add(values.getDecimal(index, decimal.precision(), decimal.scale()).toJavaBigDecimal());
    } else if (source instanceof BooleanType) {
      add(values.getBoolean(index) ? 1L : 0L);
    } else {
      UTF8String text = values.getUTF8String(index);
      stringBytes += text.numBytes();
      strings.add(text.toString());
    }
  }

  /** Adds a Double, Long or String. */
  void addConstant(Serializable value) {
    if (value instanceof Double real) {
      add(real.doubleValue());
    } else if (value instanceof Long integer) {
      add(integer.longValue());
    } else {
      strings.add(value.toString());
    }
  }

  private void add(BigDecimal value) {
    if (type.isReal()) {
      add(value.doubleValue());
    } else if (BigDecimal.valueOf(value.longValue()).compareTo(value) == 0) {
      add(value.longValue());
    } else {
      throw doesNotFit(value);
    }
  }

  void add(double value) {
    switch (type) {
      case FLOAT -> {
        if (Float.isInfinite((float) value) && Double.isFinite(value)) {
          throw doesNotFit(value);
        }
        bytes.putFloat((float) value);
      }
      case DOUBLE -> bytes.putDouble(value);
      default -> {
        if (!(value >= -0x1p63 && value < 0x1p63 && value == Math.rint(value))) {
          throw doesNotFit(value);
        }
        add((long) value);
      }
    }
  }

  private void add(long value) {
    switch (type) {
      case FLOAT -> bytes.putFloat((float) value);
      case DOUBLE -> bytes.putDouble((double) value);
      case BOOL -> bytes.put((byte) within(value, 0, 1));
      case INT8 -> bytes.put((byte) within(value, Byte.MIN_VALUE, Byte.MAX_VALUE));
      case UINT8 -> bytes.put((byte) within(value, 0, 255));
      case INT16 -> bytes.putShort((short) within(value, Short.MIN_VALUE, Short.MAX_VALUE));
      case INT32 -> bytes.putInt((int) within(value, Integer.MIN_VALUE, Integer.MAX_VALUE));
      case INT64 -> bytes.putLong(value);
      case STRING -> throw new IllegalStateException("a number is no string");
    }
  }

  private long within(long value, long least, long most) {
    if (value < least || value > most) {
      throw doesNotFit(value);
    }
    return value;
  }

  private ArithmeticException doesNotFit(Number value) {
    return new ArithmeticException(value + " does not fit " + type);
  }

  /** Hands over what was added, and starts anew. */
  Tensor take(Shape shape) {
    lastBatchBytes = bytes.position();
    Tensor tensor =
        type == ElementType.STRING
            ? Tensor.ofStrings(shape, strings)
            : Tensor.of(type, shape, bytes.flip());
    bytes = ByteBuffer.allocate(0);
    strings = new ArrayList<>();
    stringBytes = 0;
    return tensor;
  }
}
