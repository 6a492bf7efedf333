package dev.slipstream.shuffle.read;

import static org.assertj.core.api.Assertions.assertThat;

import dev.slipstream.common.metrics.Counter;
import dev.slipstream.common.metrics.ExecutorCounters;
import dev.slipstream.shuffle.LocalSpark;
import dev.slipstream.shuffle.format.Frames;
import dev.slipstream.shuffle.format.MapOutputId;
import dev.slipstream.shuffle.peer.PeerAccess;
import dev.slipstream.shuffle.store.MapOutputStore;
import dev.slipstream.shuffle.store.Outputs;
import dev.slipstream.shuffle.store.StoredMapOutput;
import dev.slipstream.shuffle.store.files.ShuffleFiles;
import dev.slipstream.shuffle.transport.SteppedAccess;
import dev.slipstream.shuffle.transport.arena.ArenaAccess;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import org.apache.spark.shuffle.FetchFailedException;
import org.junit.jupiter.api.Test;

/** Lets the owner act between any two copies that a read is made of, and inside one. */
class InterleavingTest {
  private final Random random = new Random(1);
  private final ShuffleFiles files = LocalSpark.files("none");
  private final Cursors cursors = new Cursors();
  private final ExecutorCounters counters = cursors.counters;

  private interface Act {
    void on(MapOutputStore store, MapOutputId id) throws IOException;
  }

  /** Returns the blocks' bytes, end to end. */
  private byte[] read(ArenaAccess access, MapOutputId id, byte[][] blocks) throws IOException {
    BlockCursor cursor =
        cursors.open(PeerAccess.reached(access, Cursors.DIRS, true), Cursors.listed(id, blocks));
    ByteArrayOutputStream all = new ByteArrayOutputStream();
    while (cursor.nextBlock()) {
      cursor.transferTo(all);
    }
    return all.toByteArray();
  }

  private static byte[] joined(byte[][] blocks) {
    return Frames.joined(List.of(blocks));
  }

  /** Returns at how many of the steps the read ended in a fetch failure. */
  private int failuresAtEachStep(Act act) throws IOException {
    int[] lengths = {100, 0, 300_000, 70_000};
    byte[][] blocks = Outputs.blocks(random, lengths);
    int failures = 0;
    for (int step = 0; ; step++) {
      try (MapOutputStore store = Outputs.newStore(4)) {
        MapOutputId id = LocalSpark.newId();
        Outputs.put(store, id, blocks, 2);
        SteppedAccess access =
            new SteppedAccess(
                store.arena(),
                step,
                () -> {
                  act.on(store, id);
                  // The same shape in the same place, so only the checks can tell.
                  Outputs.put(store, LocalSpark.newId(), Outputs.blocks(random, lengths), 2);
                });
        try {
          assertThat(Arrays.mismatch(read(access, id, blocks), joined(blocks)))
              .as("step %d", step)
              .isEqualTo(-1);
        } catch (Exception e) {
          assertThat(e).isInstanceOf(FetchFailedException.class);
          failures++;
        }
        if (!access.hasActed()) {
          assertThat(step).isGreaterThan(20);
          return failures;
        }
      }
    }
  }

  @Test
  void evictionAtAnyStepCostsNothingButTime() throws IOException {
    assertThat(failuresAtEachStep((store, id) -> store.evict(id, files))).isZero();
    assertThat(counters.get(Counter.READ_FALLBACKS)).isGreaterThan(15);
  }

  @Test
  void freeingAtAnyStepIsAFetchFailure() throws IOException {
    assertThat(failuresAtEachStep((store, id) -> store.removeShuffle(id.shuffleId())))
        .isGreaterThan(15);
  }

  @Test
  void noGarbageInTheDirectoryManifestOrIndexGetsThrough() throws IOException {
    try (MapOutputStore store = Outputs.newStore(4)) {
      byte[][] blocks = Outputs.blocks(random, 9, 0, 30, 5);
      MapOutputId id = LocalSpark.newId();
      Outputs.put(store, id, blocks, 2);
      try (StoredMapOutput output = store.acquire(id)) {
        output.writeFiles(files);
      }
      for (int round = 0; round < 2000; round++) {
        assertThat(read(SteppedAccess.garbling(store.arena(), random), id, blocks))
            .isEqualTo(joined(blocks));
      }
    }
    assertThat(counters.get(Counter.READ_FALLBACKS)).isGreaterThan(500);
  }

  @Test
  void aFewBlocksAmongManyPartitionsAreNotWorthTheWholeIndex() throws IOException {
    int[] lengths = new int[200_000];
    lengths[0] = 1;
    lengths[lengths.length - 1] = 1;
    byte[][] blocks = Outputs.blocks(random, lengths);
    try (MapOutputStore store = Outputs.newStore(4)) {
      MapOutputId id = LocalSpark.newId();
      Outputs.put(store, id, blocks, 1);
      SteppedAccess access = new SteppedAccess(store.arena(), -1, () -> {});
      assertThat(read(access, id, blocks)).isEqualTo(joined(blocks));
      assertThat(access.bytesRead()).isLessThan(1000);
    }
  }
}
