package dev.slipstream.model.tensor;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.List;

/** A dense, row-major array on the heap. Whoever hands one over no longer changes it. */
public final class Tensor {
  private final ElementType type;
  private final Shape shape;
  private final ByteBuffer bytes;
  private final List<String> strings;

  private Tensor(ElementType type, Shape shape, ByteBuffer bytes, List<String> strings) {
    long held = type == ElementType.STRING ? strings.size() : bytes.remaining();
    if (held != shape.elements() * Math.max(1, type.bytes())) {
      throw new IllegalArgumentException(
          "a " + type + " tensor of shape " + shape + " cannot have data of length " + held);
    }
    this.type = type;
    this.shape = shape;
    this.bytes = bytes.slice();
    this.strings = strings;
  }

  /** Shares the remaining bytes, which are little-endian. */
  public static Tensor of(ElementType type, Shape shape, ByteBuffer bytes) {
    return new Tensor(type, shape, bytes, List.of());
  }

  public static Tensor ofStrings(Shape shape, List<String> strings) {
    return new Tensor(ElementType.STRING, shape, ByteBuffer.allocate(0), strings);
  }

  public static Tensor zeros(ElementType type, Shape shape) {
    return of(type, shape, ByteBuffer.allocate(Math.toIntExact(shape.elements() * type.bytes())));
  }

  public ElementType type() {
    return type;
  }

  public Shape shape() {
    return shape;
  }

  /** A new little-endian view of the same bytes. */
  public ByteBuffer bytes() {
    return bytes.duplicate().order(ByteOrder.LITTLE_ENDIAN);
  }

  public List<String> strings() {
    return strings;
  }

  public int rows() {
    return Math.toIntExact(shape.get(0));
  }

  /** A view of {@code count} rows. */
  public Tensor slice(int first, int count) {
    int width = Math.toIntExact(shape.row().elements());
    Shape sliced = shape.withRows(count);
    return type == ElementType.STRING
        ? ofStrings(sliced, strings.subList(first * width, (first + count) * width))
        : of(type, sliced, bytes.slice(first * width * type.bytes(), count * width * type.bytes()));
  }

  /** Joins the rows of tensors whose rows are alike. */
  public static Tensor concat(List<Tensor> parts) {
    Tensor first = parts.get(0);
    if (parts.size() == 1) {
      return first;
    }
    Shape shape = first.shape.withRows(parts.stream().mapToLong(Tensor::rows).sum());
    if (first.type == ElementType.STRING) {
      return ofStrings(shape, parts.stream().flatMap(part -> part.strings.stream()).toList());
    }
    Tensor whole = zeros(first.type, shape);
    ByteBuffer out = whole.bytes();
    parts.forEach(part -> out.put(part.bytes()));
    return whole;
  }

  @Override
  public String toString() {
    return type + " " + shape;
  }
}
