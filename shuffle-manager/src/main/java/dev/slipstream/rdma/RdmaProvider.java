package dev.slipstream.rdma;

import java.util.List;

/** A native RDMA library. Its code is loaded by the first call that needs it. */
public interface RdmaProvider {
  /** {@code verbs} or {@code fabric}. */
  String name();

  /**
   * The ports that match, best first.
   *
   * @throws RdmaException with the reason, if the library is missing or none matches
   */
  List<DeviceAttributes> list(DeviceOptions options) throws RdmaException;

  /** Opens the best port that matches. The caller closes it. */
  RdmaDevice open(DeviceOptions options) throws RdmaException;
}
