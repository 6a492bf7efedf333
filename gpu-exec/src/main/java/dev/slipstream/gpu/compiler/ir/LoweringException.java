package dev.slipstream.gpu.compiler.ir;

/**
 * Ends the compilation of a node. It leaves the package as {@link
 * dev.slipstream.gpu.plan.UnsupportedModelException}.
 */
public final class LoweringException extends IllegalArgumentException {
  private static final long serialVersionUID = 1;

  public LoweringException(String message) {
    super(message);
  }

  public static void unless(boolean condition, String message) {
    if (!condition) {
      throw new LoweringException(message);
    }
  }
}
