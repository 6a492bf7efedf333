package dev.slipstream.shuffle.store;

import dev.slipstream.common.memory.MemoryBudget;
import dev.slipstream.shuffle.format.MapOutputId;
import dev.slipstream.shuffle.store.arena.Arena;
import dev.slipstream.shuffle.store.arena.ArenaLayout;
import dev.slipstream.shuffle.store.arena.ChecksummedPiece;
import dev.slipstream.shuffle.store.arena.MapOutputRuns;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.util.Random;
import org.apache.spark.unsafe.Platform;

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

  /** Empty, tiny and long blocks, and some that end exactly at a line. The first is not empty. */
  public static byte[][] awkwardBlocks(Random random) {
    int[] choices = {
      0,
      0,
      1,
      100,
      5000,
      ChecksummedPiece.MAX_BYTES - 1,
      ChecksummedPiece.MAX_BYTES,
      2 * ChecksummedPiece.MAX_BYTES + 1
    };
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
    MapOutputRuns runs = store.newRuns(id, blocks.length);
    boolean fits = true;
    for (int run = 0; run < runCount && fits; run++) {
      int[] lengths = new int[blocks.length];
      ByteArrayOutputStream grouped = new ByteArrayOutputStream();
      for (int partition = 0; partition < blocks.length; partition++) {
        int start = blocks[partition].length * run / runCount;
        lengths[partition] = blocks[partition].length * (run + 1) / runCount - start;
        grouped.write(blocks[partition], start, lengths[partition]);
      }
      fits = grouped.size() == 0 || runs.add(new Slices(lengths, grouped.toByteArray()));
    }
    if (fits && store.publish(runs, false)) {
      return true;
    }
    runs.free();
    return false;
  }

  public static byte[] read(StoredMapOutput output, int partition) throws IOException {
    ByteArrayOutputStream out = new ByteArrayOutputStream();
    output.runs().reader().writeTo(partition, out);
    return out.toByteArray();
  }

  /** Inverts one bit of the store's first output: in its index, its data or its manifest. */
  public static void flipBit(MapOutputStore store, Random random) {
    Arena arena = store.arena();
    long within = random.nextLong(random.nextBoolean() ? 64 : arena.usedBytes());
    ByteBuffer target = arena.memory().view(arena.layout().dataOffset() + within, 1);
    target.put(0, (byte) (target.get(0) ^ (1 << random.nextInt(8))));
  }

  private record Slices(int[] bytesByPartition, byte[] grouped) implements MapOutputRuns.RunSource {
    @Override
    public void copyGroupedTo(long address) {
      Platform.copyMemory(grouped, Platform.BYTE_ARRAY_OFFSET, null, address, grouped.length);
    }
  }
}
