package dev.slipstream.gpu.plan;

/** A valid model cannot run on the GPU. The message names the operator, type or shape. */
public final class UnsupportedModelException extends Exception {
  private static final long serialVersionUID = 1;

  public UnsupportedModelException(String message) {
    super(message);
  }
}
