package dev.slipstream.shuffle.transport;

import dev.slipstream.shuffle.format.BlockRange;
import dev.slipstream.shuffle.format.MapOutputId;
import java.util.ArrayList;
import java.util.List;
import org.apache.spark.storage.BlockManagerId;
import org.apache.spark.storage.ShuffleBlockId;

/**
 * One block that the tracker listed, so one that has records.
 *
 * @param reportedSize the tracker's estimate, good only for pacing a fetch
 */
public record Block(
    BlockManagerId owner, MapOutputId output, int mapIndex, int partition, long reportedSize) {
  public ShuffleBlockId id() {
    return new ShuffleBlockId(output.shuffleId(), output.mapId(), partition);
  }

  /** Splits a list in the tracker's order into the blocks of each map. */
  public static List<List<Block>> byOutput(List<Block> blocks) {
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

  /**
   * The range of one map's blocks. Those between them are empty, or the tracker would list them.
   */
  public static BlockRange rangeOf(List<Block> ofOutput) {
    Block first = ofOutput.get(0);
    return new BlockRange(
        first.output, first.partition, ofOutput.get(ofOutput.size() - 1).partition + 1);
  }

  public static long reportedSize(List<Block> blocks) {
    long bytes = 0;
    for (Block block : blocks) {
      bytes += block.reportedSize;
    }
    return bytes;
  }
}
