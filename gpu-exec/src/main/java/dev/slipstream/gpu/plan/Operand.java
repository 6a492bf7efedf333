package dev.slipstream.gpu.plan;

/** A buffer, as an operation reads it. */
record Operand(Buffer buffer, Layout layout) {
  static Operand whole(Buffer buffer) {
    return new Operand(buffer, Layout.dense(buffer.count()));
  }

  /** Whether a result of this many elements reads each element at its own position. */
  boolean isWhole(int count) {
    return buffer.count() == count && layout.equals(Layout.dense(count));
  }

  /** Whether it is one known number at every position. */
  boolean isImmediate() {
    return buffer.isConstant() && layout.axes().isEmpty();
  }

  long getLong(int position) {
    return buffer.getLong(layout.locate(position));
  }

  double getDouble(int position) {
    return buffer.getDouble(layout.locate(position));
  }
}
