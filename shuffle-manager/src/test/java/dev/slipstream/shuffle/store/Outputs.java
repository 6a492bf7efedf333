package dev.slipstream.shuffle.store;

import dev.slipstream.common.memory.MemoryBudget;
import dev.slipstream.shuffle.format.FrameFormat;
import dev.slipstream.shuffle.format.Frames;
import dev.slipstream.shuffle.format.MapOutputId;
import dev.slipstream.shuffle.store.arena.Arena;
import dev.slipstream.shuffle.store.arena.ArenaLayout;
import dev.slipstream.shuffle.store.arena.MapOutputRuns;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.stream.IntStream;

/** Puts made-up map outputs into a store, and reads them back. */
public final class Outputs {
  private Outputs() {}

  public static MapOutputStore newStore(int mebibytes) {
    return newStore(mebibytes, Arena.Registrar.NONE);
  }

  public static MapOutputStore newStore(int mebibytes, Arena.Registrar registrar) {
    try {
      return new MapOutputStore(
          new Arena(new ArenaLayout((long) mebibytes << 20), MemoryBudget.unlimited(), registrar));
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  public static byte[][] blocks(Random random, int... lengths) {
    byte[][] blocks = new byte[lengths.length][];
    for (int partition = 0; partition < lengths.length; partition++) {
      blocks[partition] = new byte[lengths[partition]];
      random.nextBytes(blocks[partition]);
    }
    return blocks;
  }

  /** Empty and tiny blocks, and some longer than a batch or an extent. The first is not empty. */
  public static byte[][] awkwardBlocks(Random random) {
    int[] choices = {0, 0, 1, 100, 5000, (64 << 10) - 1, 256 << 10, (1 << 20) + 1};
    int[] lengths =
        random
            .ints(1 + random.nextInt(6), 0, choices.length)
            .map(index -> choices[index])
            .toArray();
    lengths[0] = Math.max(1, lengths[0]);
    return blocks(random, lengths);
  }

  /** Spreads each block evenly over the runs; false if there is no room. */
  public static boolean put(MapOutputStore store, MapOutputId id, byte[][] blocks, int runCount) {
    MapOutputRuns runs = new MapOutputRuns(store.arena(), id, blocks.length);
    List<List<byte[]>> frames =
        IntStream.range(0, blocks.length)
            .mapToObj(each -> Frames.ofBlock(id, each, blocks[each], runCount))
            .toList();
    boolean fits = true;
    for (int run = 0; run < runCount && fits; run++) {
      List<byte[]> slices = new ArrayList<>();
      for (List<byte[]> block : frames) {
        slices.add(
            Frames.joined(
                block.subList(block.size() * run / runCount, block.size() * (run + 1) / runCount)));
      }
      try (MapOutputRuns.RunWriter room = runs.begin(each -> slices.get(each).length)) {
        fits = room != null;
        if (fits) {
          room.fill((each, out) -> out.write(slices.get(each)));
        }
      } catch (IOException e) {
        throw new UncheckedIOException(e);
      }
    }
    if (fits && store.publish(runs, false)) {
      return true;
    }
    runs.free();
    return false;
  }

  public static byte[] read(StoredMapOutput output, int partition) throws IOException {
    return read(Frames.DEFAULT, output, partition);
  }

  public static byte[] read(FrameFormat format, StoredMapOutput output, int partition)
      throws IOException {
    return Frames.records(
        format,
        output.runs().id(),
        output.runs().frames(partition, partition + 1).toInputStream(false));
  }

  /** Inverts one bit of the store's first output: in its index, its data or its manifest. */
  public static void flipBit(MapOutputStore store, Random random) {
    Arena arena = store.arena();
    long within = random.nextLong(random.nextBoolean() ? 64 : arena.usedBytes());
    ByteBuffer target = arena.memory().view(arena.layout().dataOffset() + within, 1);
    target.put(0, (byte) (target.get(0) ^ (1 << random.nextInt(8))));
  }
}
