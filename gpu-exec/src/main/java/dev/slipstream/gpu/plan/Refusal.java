package dev.slipstream.gpu.plan;

/** Ends the compilation of a node. It leaves the package as {@link UnsupportedModelException}. */
final class Refusal extends IllegalArgumentException {
  private static final long serialVersionUID = 1;

  Refusal(String message) {
    super(message);
  }

  static void unless(boolean condition, String message) {
    if (!condition) {
      throw new Refusal(message);
    }
  }
}
