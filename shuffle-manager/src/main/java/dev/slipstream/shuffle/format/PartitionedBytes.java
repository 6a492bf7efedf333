package dev.slipstream.shuffle.format;

import java.io.IOException;
import java.io.OutputStream;

/** Some of a map output's serialized records, which can be had a partition at a time. */
public interface PartitionedBytes {
  /** The size before any compression. */
  long length(int partition) throws IOException;

  void writeTo(int partition, OutputStream out) throws IOException;
}
