package dev.slipstream.rdma;

/** A call on something that is not ready for it, has failed or is closed. */
public final class WrongStateException extends RdmaException {
  private static final long serialVersionUID = 1;

  private final RdmaEndpoint.State state;

  public WrongStateException(RdmaEndpoint.State state, String message) {
    super(message);
    this.state = state;
  }

  /** The state that it was in. Regions and pools are only ever closed. */
  public RdmaEndpoint.State state() {
    return state;
  }
}
