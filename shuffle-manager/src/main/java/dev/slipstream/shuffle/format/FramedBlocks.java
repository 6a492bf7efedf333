package dev.slipstream.shuffle.format;

import java.io.IOException;
import java.io.OutputStream;

/** Frames of one map output, which can be had a partition at a time, in ascending order. */
@FunctionalInterface
public interface FramedBlocks {
  FramedBlocks NONE = (partition, out) -> {};

  void writeTo(int partition, OutputStream out) throws IOException;

  /** In each block, these frames and then the others. */
  default FramedBlocks followedBy(FramedBlocks others) {
    return (partition, out) -> {
      writeTo(partition, out);
      others.writeTo(partition, out);
    };
  }
}
