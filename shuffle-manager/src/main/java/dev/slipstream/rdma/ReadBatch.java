package dev.slipstream.rdma;

import java.util.ArrayList;
import java.util.List;
import java.util.Objects;

/** Reads to post together, which land back to back from the start of one region. */
public final class ReadBatch {
  /**
   * One read.
   *
   * @param fenced whether it may start only when all reads before it have completed
   */
  public record Read(long remoteAddress, long remoteKey, int length, boolean fenced) {}

  private final MemoryRegion target;
  private final List<Read> reads = new ArrayList<>();
  private long bytes;

  public ReadBatch(MemoryRegion target) {
    this.target = target;
  }

  public ReadBatch add(Read read) {
    Objects.checkFromIndexSize(bytes, read.length(), target.length());
    reads.add(read);
    bytes += read.length();
    return this;
  }

  public MemoryRegion target() {
    return target;
  }

  public long bytes() {
    return bytes;
  }

  public List<Read> reads() {
    return reads;
  }
}
