package dev.slipstream.gpu.compiler.ir;

/** A buffer, as an operation reads it. */
public record Operand(IrBuffer buffer, StridedLayout layout) {
  public static Operand whole(IrBuffer buffer) {
    return new Operand(buffer, StridedLayout.dense(buffer.count()));
  }

  /** Whether a result of this many elements reads each element at its own position. */
  public boolean isWhole(int count) {
    return buffer.count() == count && layout.equals(StridedLayout.dense(count));
  }

  /** Whether it is one known number at every position. */
  public boolean isImmediate() {
    return buffer.isConstant() && buffer.count() > 0 && layout.axes().isEmpty();
  }

  long getLong(int position) {
    return buffer.getLong(layout.locate(position));
  }

  public double getDouble(int position) {
    return buffer.getDouble(layout.locate(position));
  }
}
