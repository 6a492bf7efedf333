package dev.slipstream.shuffle.format;

import org.apache.spark.storage.BlockId;
import org.apache.spark.storage.ShuffleBlockBatchId;
import org.apache.spark.storage.ShuffleBlockId;
import org.jspecify.annotations.Nullable;

/** Adjacent blocks of one output: the partitions from {@code start} up to {@code end}. */
public record BlockRange(MapOutputId output, int start, int end) {
  /** Returns null if the block is no map output. */
  public static @Nullable BlockRange of(BlockId block) {
    if (block instanceof ShuffleBlockId one) {
      return new BlockRange(
          new MapOutputId(one.shuffleId(), one.mapId()), one.reduceId(), one.reduceId() + 1);
    }
    if (block instanceof ShuffleBlockBatchId batch) {
      MapOutputId output = new MapOutputId(batch.shuffleId(), batch.mapId());
      return new BlockRange(output, batch.startReduceId(), batch.endReduceId());
    }
    return null;
  }

  public BlockId id() {
    return new ShuffleBlockBatchId(output.shuffleId(), output.mapId(), start, end);
  }
}
