package dev.slipstream.rdma;

/**
 * Memory that is registered with a {@link RdmaDevice}, or a part of such. Any thread may use it.
 */
public interface MemoryRegion extends AutoCloseable {
  /** What a region is for. Every kind can be the source of our own sends and writes. */
  enum Access {
    /** Our own reads and receives land in it; peers cannot see it. */
    LOCAL_WRITE,
    /** Peers that know the key may read it. Nothing lands in it. */
    REMOTE_READ,
    /** Anything goes, atomics too. Needs {@link DeviceOptions#allowRemoteWrites}. */
    REMOTE_WRITE
  }

  /** Where it starts in this process. Peers need {@link #remote}, which may differ. */
  long address();

  long length();

  Access access();

  /** What a peer must be told. For a region that peers cannot see, it opens nothing. */
  RemoteRegion remote();

  /** The region that {@link RdmaDevice#register} made, of which this may be a part. */
  default MemoryRegion whole() {
    return this;
  }

  /**
   * Whether a request of an endpoint that has stopped may still touch this memory, so that it must
   * not be reused. A {@link BufferPool} sees to that for its buffers.
   */
  boolean isWithheld(long offset, long bytes);

  /**
   * Frees all that is withheld of the whole region. That may fail other endpoints of the device.
   */
  void reclaim();

  /** Deregisters. An endpoint that still has a request on this memory fails first. */
  @Override
  void close();
}
