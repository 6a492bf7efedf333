package dev.slipstream.rdma;

/** An open port of an RDMA device. Any thread may use it. */
public interface Device extends AutoCloseable {
  /** Pins memory. The caller keeps it mapped until the region, or this device, is closed. */
  Region register(long address, long length, Region.Access access) throws RdmaException;

  /** Makes an endpoint that has at most {@code depth} reads outstanding. */
  Endpoint createEndpoint(int depth) throws RdmaException;

  /** Closes every endpoint and region that is still open, then the device. */
  @Override
  void close();
}
