package dev.slipstream.gpu.compiler.ir;

import dev.slipstream.model.onnx.StoredTensor;
import dev.slipstream.model.tensor.ElementType;
import dev.slipstream.model.tensor.Float16;
import dev.slipstream.model.tensor.Shape;
import dev.slipstream.model.tensor.Tensor;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.LongStream;

/**
 * A tensor of the model while it compiles. Values of different shapes may share a buffer.
 *
 * @param labels set for strings, which the buffer holds as INT64 indexes into this list
 */
public record IrValue(IrBuffer buffer, Shape shape, List<String> labels) {

  public IrValue {
    DimensionMath.checkRank(shape.rank());
    if (DimensionMath.count(shape.toArray()) != buffer.count()) {
      throw new LoweringException(buffer.count() + " elements cannot take the shape " + shape);
    }
  }

  public static IrValue of(IrBuffer buffer, long... dimensions) {
    return new IrValue(buffer, Shape.of(dimensions), List.of());
  }

  public static IrValue of(StoredTensor stored) {
    if (stored instanceof StoredTensor.Unread unread) {
      throw new LoweringException("one of its tensors " + unread.reason());
    }
    if (stored instanceof StoredTensor.Halves halves) {
      IrBuffer bits = IrBuffer.of(halves.bits());
      LoweringException.unless(
          bits.count() < Integer.MAX_VALUE / Float.BYTES - 2,
          "one of its FLOAT16 tensors would take 2 GiB or more as floats");
      IrBuffer floats = IrBuffer.constant(ElementType.FLOAT, bits.count());
      for (int i = 0; i < bits.count(); i++) {
        floats.setDouble(i, Float16.widen((int) bits.getLong(i)));
      }
      return of(floats, halves.bits().shape().toArray());
    }
    Tensor tensor = ((StoredTensor.Loaded) stored).tensor();
    return tensor.type() == ElementType.STRING
        ? ofStrings(tensor.strings()).reshape(tensor.shape().toArray())
        : new IrValue(IrBuffer.of(tensor), tensor.shape(), List.of());
  }

  public static IrValue ofStrings(List<String> strings) {
    LoweringException.unless(!strings.isEmpty(), "a tensor of strings is empty");
    IrValue indexes = ofLongs(LongStream.range(0, strings.size()).boxed().toList());
    return new IrValue(indexes.buffer, indexes.shape, strings);
  }

  public static IrValue ofLongs(List<Long> values) {
    IrBuffer buffer = IrBuffer.constant(ElementType.INT64, values.size());
    for (int i = 0; i < values.size(); i++) {
      buffer.setLong(i, values.get(i));
    }
    return of(buffer, values.size());
  }

  public static IrValue ofFloats(List<Float> values) {
    IrBuffer buffer = IrBuffer.constant(ElementType.FLOAT, values.size());
    for (int i = 0; i < values.size(); i++) {
      buffer.setDouble(i, values.get(i));
    }
    return of(buffer, values.size());
  }

  public static IrValue scalar(ElementType type, double value) {
    IrBuffer buffer = IrBuffer.constant(type, 1);
    buffer.setDouble(0, value);
    return of(buffer);
  }

  public static IrValue scalar(float value) {
    return scalar(ElementType.FLOAT, value);
  }

  public ElementType type() {
    return labels.isEmpty() ? buffer.type() : ElementType.STRING;
  }

  public long[] dimensions() {
    return shape.toArray();
  }

  public int rank() {
    return shape.rank();
  }

  public int count() {
    return buffer.count();
  }

  public IrValue reshape(long... dimensions) {
    return movedTo(buffer, dimensions);
  }

  /** A value made of this one's elements. */
  public IrValue movedTo(IrBuffer other, long... dimensions) {
    return new IrValue(other, Shape.of(dimensions), labels);
  }

  public Operand broadcastTo(long[] dimensions) {
    return new Operand(buffer, StridedLayout.broadcast(dimensions(), dimensions, 1));
  }

  public IrValue requireFloat() {
    LoweringException.unless(
        type() == ElementType.FLOAT, "it takes FLOAT on the GPU, not " + type());
    return this;
  }

  public IrValue requireIndexes() {
    LoweringException.unless(
        type() == ElementType.INT64 || type() == ElementType.INT32,
        "it needs INT32 or INT64, not " + type());
    return this;
  }

  /** The integers of a constant. */
  public long[] longs() {
    return IntStream.range(0, requireIndexes().count()).mapToLong(buffer::getLong).toArray();
  }

  /** The one number of a constant. */
  public double number() {
    LoweringException.unless(count() == 1, "it needs one number, not the shape " + shape);
    return buffer.getDouble(0);
  }
}
