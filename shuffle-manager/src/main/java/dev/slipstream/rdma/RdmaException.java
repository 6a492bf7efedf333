package dev.slipstream.rdma;

import java.io.IOException;

/** A failure of a device, a link or a peer. */
public final class RdmaException extends IOException {
  private static final long serialVersionUID = 1;

  public RdmaException(String message) {
    super(message);
  }
}
