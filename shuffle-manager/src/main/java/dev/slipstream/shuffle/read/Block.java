package dev.slipstream.shuffle.read;

import dev.slipstream.shuffle.format.MapOutputId;
import java.util.ArrayList;
import java.util.List;
import org.apache.spark.shuffle.FetchFailedException;
import org.apache.spark.storage.BlockManagerId;
import org.apache.spark.storage.ShuffleBlockId;
import org.apache.spark.unsafe.Platform;
import org.jspecify.annotations.Nullable;

/**
 * One block that the tracker listed, so one that has records.
 *
 * @param reportedSize the tracker's estimate, good only for pacing a fetch
 */
record Block(
    BlockManagerId owner, MapOutputId output, int mapIndex, int partition, long reportedSize) {
  ShuffleBlockId id() {
    return new ShuffleBlockId(output.shuffleId(), output.mapId(), partition);
  }

  /** Gives this block up, so that Spark runs its map again. Only for the task's own thread. */
  RuntimeException fetchFailed(String message, @Nullable Throwable cause) {
    Platform.throwException(
        new FetchFailedException(
            owner, output.shuffleId(), output.mapId(), mapIndex, partition, message, cause));
    throw new AssertionError("unreachable");
  }

  /** Splits a list in the tracker's order into the blocks of each map. */
  static List<List<Block>> byOutput(List<Block> blocks) {
    List<List<Block>> groups = new ArrayList<>();
    int start = 0;
    for (int index = 1; index <= blocks.size(); index++) {
      if (index == blocks.size() || blocks.get(index).mapIndex != blocks.get(start).mapIndex) {
        groups.add(blocks.subList(start, index));
        start = index;
      }
    }
    return groups;
  }
}
