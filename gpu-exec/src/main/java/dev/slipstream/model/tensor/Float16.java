package dev.slipstream.model.tensor;

/** Converts between floats and fp16, as Java does only from version 20 on. */
public final class Float16 {
  public static final float LARGEST = 65504;

  private static final float LEAST_INFINITE = 65520;
  private static final int LEAST_EXPONENT = -14;
  private static final int FRACTION_BITS = 10;
  private static final int SIGN = 0x8000;
  private static final int INFINITY = 0x7c00;

  private Float16() {}

  public static boolean staysFinite(float number) {
    return Math.abs(number) < LEAST_INFINITE;
  }

  /** The bits of the nearest fp16, for a number that {@link #staysFinite}. */
  public static int narrow(float number) {
    int sign = Float.floatToRawIntBits(number) < 0 ? SIGN : 0;
    float size = Math.abs(number);
    int exponent = Math.max(Math.getExponent(size), LEAST_EXPONENT);
    int units = (int) Math.rint(Math.scalb(size, FRACTION_BITS - exponent));
    return sign | (((exponent - LEAST_EXPONENT) << FRACTION_BITS) + units);
  }

  /** Reads the low 16 bits. */
  public static float widen(int bits) {
    int unsigned = bits & (SIGN - 1);
    int steps = Math.max(0, (unsigned >> FRACTION_BITS) - 1);
    float units = unsigned - (steps << FRACTION_BITS);
    float size =
        unsigned < INFINITY
            ? Math.scalb(units, steps + LEAST_EXPONENT - FRACTION_BITS)
            : unsigned == INFINITY ? Float.POSITIVE_INFINITY : Float.NaN;
    return (bits & SIGN) == 0 ? size : -size;
  }
}
