package dev.slipstream.gpu.onnx;

import java.io.IOException;

/** The bytes are a model, but one with a fault that the message names. */
final class ModelException extends IOException {
  private static final long serialVersionUID = 1;

  ModelException(String message) {
    super(message);
  }
}
