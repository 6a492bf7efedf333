package dev.slipstream.gpu.kernels;

/** Refuses bad arguments where the user gives them. */
final class ArgumentChecks {
  private ArgumentChecks() {}

  static void require(boolean condition, String complaint) {
    if (!condition) {
      throw new IllegalArgumentException(complaint);
    }
  }

  static int positive(String what, int value) {
    require(value > 0, what + " must be at least 1, but is " + value);
    return value;
  }
}
