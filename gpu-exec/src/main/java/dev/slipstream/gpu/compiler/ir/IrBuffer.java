package dev.slipstream.gpu.compiler.ir;

import dev.slipstream.model.tensor.ElementType;
import dev.slipstream.model.tensor.Shape;
import dev.slipstream.model.tensor.Tensor;
import java.nio.ByteBuffer;
import org.jspecify.annotations.Nullable;

/**
 * Elements without a shape: a constant, or a place in the arena that is yet to be chosen. Buffers
 * are told apart by identity.
 */
public final class IrBuffer {
  private final ElementType type;
  private final int count;
  private final @Nullable ByteBuffer content;

  private IrBuffer(ElementType type, int count, @Nullable ByteBuffer content) {
    this.type = type;
    this.count = count;
    this.content = content;
  }

  public static IrBuffer onDevice(ElementType type, int count) {
    return new IrBuffer(type, count, null);
  }

  /** A constant of zeros, for its maker to fill. */
  public static IrBuffer constant(ElementType type, int count) {
    return of(Tensor.zeros(type, Shape.of(count)));
  }

  public static IrBuffer of(Tensor tensor) {
    return new IrBuffer(
        tensor.type(), DimensionMath.count(tensor.shape().toArray()), tensor.bytes());
  }

  public ElementType type() {
    return type;
  }

  public int count() {
    return count;
  }

  public long bytes() {
    return (long) count * type.bytes();
  }

  public boolean isConstant() {
    return content != null;
  }

  public boolean isReal() {
    return type.isReal();
  }

  public Tensor tensor() {
    return Tensor.of(type, Shape.of(count), content());
  }

  /** An integer's value, or a real number's bits. */
  public long getLong(int element) {
    int at = element * type.bytes();
    return switch (type) {
      case INT64, DOUBLE -> content().getLong(at);
      case INT32, FLOAT -> content().getInt(at);
      case INT16 -> content().getShort(at);
      case UINT8 -> Byte.toUnsignedInt(content().get(at));
      case BOOL -> content().get(at) == 0 ? 0 : 1;
      default -> content().get(at);
    };
  }

  public void setLong(int element, long value) {
    int at = element * type.bytes();
    switch (type) {
      case INT64, DOUBLE -> content().putLong(at, value);
      case INT32, FLOAT -> content().putInt(at, (int) value);
      case INT16 -> content().putShort(at, (short) value);
      case BOOL -> content().put(at, (byte) (value == 0 ? 0 : 1));
      default -> content().put(at, (byte) value);
    }
  }

  public double getDouble(int element) {
    return switch (type) {
      case FLOAT -> content().getFloat(element * Float.BYTES);
      case DOUBLE -> content().getDouble(element * Double.BYTES);
      default -> (double) getLong(element);
    };
  }

  /** Casts as the kernel does: what does not fit an integer becomes the least one. */
  public void setDouble(int element, double value) {
    switch (type) {
      case FLOAT -> content().putFloat(element * Float.BYTES, (float) value);
      case DOUBLE -> content().putDouble(element * Double.BYTES, value);
      case BOOL -> setLong(element, value == 0 ? 0 : 1);
      case INT64 -> setLong(element, Math.abs(value) < 0x1p63 ? (long) value : Long.MIN_VALUE);
      default -> setLong(element, Math.abs(value) < 0x1p31 ? (long) value : Integer.MIN_VALUE);
    }
  }

  private ByteBuffer content() {
    if (content == null) {
      throw new LoweringException("a shape, axis or count depends on the data");
    }
    return content;
  }
}
