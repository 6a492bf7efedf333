package dev.slipstream.rdma;

/** Memory that is registered with a {@link Device}. */
public interface Region extends AutoCloseable {
  /** What a region is for. Peers can write to neither kind. */
  enum Access {
    /** Connected peers that know the key may read it. */
    REMOTE_READ,
    /** Our own reads land in it; peers cannot see it. */
    LOCAL_WRITE
  }

  long address();

  long length();

  long localKey();

  long remoteKey();

  @Override
  void close();
}
