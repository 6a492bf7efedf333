package dev.slipstream.shuffle.format;

import java.io.IOException;

/** Bytes are not what they should be: the owner has reused their place, or they are damaged. */
public final class VerificationException extends IOException {
  private static final long serialVersionUID = 1;

  public VerificationException(String message) {
    super(message);
  }
}
