package dev.slipstream.model.tensor;

/** What a tensor holds. */
public enum ElementType {
  FLOAT(4),
  DOUBLE(8),
  INT8(1),
  UINT8(1),
  INT16(2),
  INT32(4),
  INT64(8),
  BOOL(1),
  /** Only on the host, as Java strings. */
  STRING(0);

  private final int bytes;

  ElementType(int bytes) {
    this.bytes = bytes;
  }

  public int bytes() {
    return bytes;
  }

  public boolean isReal() {
    return this == FLOAT || this == DOUBLE;
  }
}
