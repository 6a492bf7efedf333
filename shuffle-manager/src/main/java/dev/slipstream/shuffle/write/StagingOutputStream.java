package dev.slipstream.shuffle.write;

import java.io.IOException;
import java.io.OutputStream;
import java.util.Objects;
import org.apache.spark.unsafe.Platform;

/** Stages what is written to it under the partition that was last selected. */
final class StagingOutputStream extends OutputStream {
  private final StagingBuffer staging;
  private final byte[] single = new byte[1];
  private int partition;
  private boolean discarding;

  StagingOutputStream(StagingBuffer staging, int partition) {
    this.staging = staging;
    this.partition = partition;
  }

  void select(int next) {
    partition = next;
    discarding = false;
  }

  /** Drops all that comes until a partition is selected. */
  void discard() {
    discarding = true;
  }

  @Override
  public void write(int value) throws IOException {
    single[0] = (byte) value;
    write(single, 0, 1);
  }

  @Override
  public void write(byte[] bytes, int offset, int length) throws IOException {
    Objects.checkFromIndexSize(offset, length, bytes.length);
    if (!discarding) {
      staging.write(partition, bytes, (long) Platform.BYTE_ARRAY_OFFSET + offset, length);
    }
  }
}
