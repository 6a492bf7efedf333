package dev.slipstream.gpu.compiler.ir;

/** Converts weights to fp16, as Java does only from version 20 on. */
public final class Float16 {
  private static final float LEAST_INFINITE = 65520;
  private static final int LEAST_EXPONENT = -14;
  private static final int FRACTION_BITS = 10;

  private Float16() {}

  /** The bits of the nearest fp16. */
  public static int narrow(float weight) {
    float size = Math.abs(weight);
    if (!(size < LEAST_INFINITE)) {
      throw new LoweringException("its weight " + weight + " does not fit fp16");
    }
    int exponent = Math.max(Math.getExponent(size), LEAST_EXPONENT);
    int units = (int) Math.rint(Math.scalb(size, FRACTION_BITS - exponent));
    int sign = Float.floatToRawIntBits(weight) >>> 31;
    return (sign << 15) | (((exponent - LEAST_EXPONENT) << FRACTION_BITS) + units);
  }
}
