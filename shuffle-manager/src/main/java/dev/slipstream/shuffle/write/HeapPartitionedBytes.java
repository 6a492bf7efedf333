package dev.slipstream.shuffle.write;

import dev.slipstream.shuffle.format.PartitionedBytes;
import java.io.IOException;
import java.io.OutputStream;
import java.util.stream.IntStream;
import org.apache.spark.unsafe.Platform;

/** A copy of what was staged, grouped by partition, that waits on the heap for Spark's files. */
final class HeapPartitionedBytes implements PartitionedBytes {
  private final int[] starts;
  private final byte[] bytes;

  HeapPartitionedBytes(StagingBuffer staging) {
    int[] lengths = staging.bytesByPartition();
    starts = new int[lengths.length + 1];
    for (int partition = 0; partition < lengths.length; partition++) {
      starts[partition + 1] = starts[partition] + lengths[partition];
    }
    bytes = new byte[starts[lengths.length]];
    staging.copyGroupedTo(bytes, Platform.BYTE_ARRAY_OFFSET);
  }

  /** The heap that a run of the staged records would take. */
  static long sizeOf(StagingBuffer staging) {
    int[] lengths = staging.bytesByPartition();
    return IntStream.of(lengths).sum() + (long) lengths.length * Integer.BYTES;
  }

  @Override
  public long length(int partition) {
    return (long) starts[partition + 1] - starts[partition];
  }

  @Override
  public void writeTo(int partition, OutputStream out) throws IOException {
    out.write(bytes, starts[partition], starts[partition + 1] - starts[partition]);
  }
}
