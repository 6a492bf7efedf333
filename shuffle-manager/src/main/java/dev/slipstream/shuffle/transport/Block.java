package dev.slipstream.shuffle.transport;

import static java.util.stream.Collectors.groupingBy;
import static java.util.stream.Collectors.toList;

import dev.slipstream.shuffle.format.BlockRange;
import dev.slipstream.shuffle.format.MapOutputId;
import java.util.Collection;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.function.Function;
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

  /** The blocks of each map, in the order of the list. */
  public static Collection<List<Block>> byOutput(List<Block> blocks) {
    return groupedBy(blocks, Block::output);
  }

  public static Collection<List<Block>> groupedBy(List<Block> blocks, Function<Block, ?> key) {
    return blocks.stream()
        .collect(groupingBy(key, LinkedHashMap<Object, List<Block>>::new, toList()))
        .values();
  }

  /** In the order of the list. */
  public static List<BlockManagerId> owners(List<Block> blocks) {
    return blocks.stream().map(Block::owner).distinct().toList();
  }

  /** The range of one map's blocks. Those between are empty, or the tracker would list them. */
  public static BlockRange rangeOf(List<Block> ofOutput) {
    Block first = ofOutput.get(0);
    return new BlockRange(
        first.output, first.partition, ofOutput.get(ofOutput.size() - 1).partition + 1);
  }

  public static long reportedSize(List<Block> blocks) {
    return blocks.stream().mapToLong(Block::reportedSize).sum();
  }
}
