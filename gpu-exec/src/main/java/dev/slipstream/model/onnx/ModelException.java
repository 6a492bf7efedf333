package dev.slipstream.model.onnx;

import java.io.IOException;

/** A model is refused, for a fault that the message names. */
public final class ModelException extends IOException {
  private static final long serialVersionUID = 1;

  public ModelException(String message) {
    super(message);
  }

  public ModelException(String message, Throwable cause) {
    super(message, cause);
  }
}
