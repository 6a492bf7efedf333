package dev.slipstream.rdma;

/**
 * How a device's endpoints find their peers. The calls of {@link RdmaEndpoint} are the same for
 * all.
 */
public enum ConnectionMode {
  /**
   * A listener on an IP address admits those who hold a ticket, and reports disconnects: {@code
   * rdma_cm}, or libfabric's connected endpoints.
   */
  MANAGED,
  /** Verbs queue pairs are told each other's LID, GID and number. Needs no IP on the fabric. */
  MANUAL,
  /**
   * libfabric's reliable datagrams. Endpoints share the provider's resources, a message must carry
   * its endpoint's random tag, and only its key protects a region.
   */
  DATAGRAM
}
