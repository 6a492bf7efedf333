package dev.slipstream.gpu.compiler.ir;

/** A buffer, as an operation reads it. */
public record Operand(Buffer buffer, Layout layout) {
  public static Operand whole(Buffer buffer) {
    return new Operand(buffer, Layout.dense(buffer.count()));
  }

  /** Whether a result of this many elements reads each element at its own position. */
  public boolean isWhole(int count) {
    return buffer.count() == count && layout.equals(Layout.dense(count));
  }

  /** Whether it is one known number at every position. */
  public boolean isImmediate() {
    return buffer.isConstant() && layout.axes().isEmpty();
  }

  long getLong(int position) {
    return buffer.getLong(layout.locate(position));
  }

  public double getDouble(int position) {
    return buffer.getDouble(layout.locate(position));
  }
}
