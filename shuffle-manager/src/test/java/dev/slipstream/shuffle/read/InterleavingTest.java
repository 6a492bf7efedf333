package dev.slipstream.shuffle.read;

import static org.assertj.core.api.Assertions.assertThat;

import dev.slipstream.common.metrics.Counter;
import dev.slipstream.common.metrics.ExecutorCounters;
import dev.slipstream.shuffle.LocalSpark;
import dev.slipstream.shuffle.format.MapOutputId;
import dev.slipstream.shuffle.peer.PeerAccess;
import dev.slipstream.shuffle.store.MapOutputStore;
import dev.slipstream.shuffle.store.Outputs;
import dev.slipstream.shuffle.store.StoredMapOutput;
import dev.slipstream.shuffle.store.arena.ChecksummedPiece;
import dev.slipstream.shuffle.store.files.ShuffleFileWriter;
import dev.slipstream.shuffle.transport.ArenaAccess;
import dev.slipstream.shuffle.transport.SteppedAccess;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.spark.TaskContext;
import org.apache.spark.shuffle.FetchFailedException;
import org.apache.spark.storage.BlockManagerId;
import org.junit.jupiter.api.Test;

/** Lets the owner act between any two copies that a read is made of, and inside one. */
class InterleavingTest {
  private static final BlockManagerId OWNER =
      LocalSpark.CONTEXT.env().blockManager().blockManagerId();
  private static final List<String> DIRS =
      List.of(LocalSpark.CONTEXT.env().blockManager().getLocalDiskDirs());

  private final Random random = new Random(1);
  private final ShuffleFileWriter files = LocalSpark.files("none");
  private final ExecutorCounters counters = LocalSpark.newCounters();

  private interface Act {
    void on(MapOutputStore store, MapOutputId id) throws IOException;
  }

  /** Returns the blocks' bytes, end to end. */
  private byte[] read(ArenaAccess access, MapOutputId id, byte[][] blocks) throws IOException {
    TaskContext context = org.apache.spark.TaskContext$.MODULE$.empty();
    ShuffleReadContext task =
        new ShuffleReadContext(
            context,
            context.taskMetrics().createTempShuffleReadMetrics(),
            counters,
            files.encoding(),
            LocalSpark.checkedFiles(files),
            false);
    List<Block> listed =
        IntStream.range(0, blocks.length)
            .filter(p -> blocks[p].length > 0)
            .mapToObj(p -> new Block(OWNER, id, 0, p, 1))
            .toList();
    BlockReadRouter router =
        new BlockReadRouter(task, Map.of(OWNER, PeerAccess.reached(access, DIRS)));
    BlockCursor cursor =
        new BlockCursor(task, router.route(List.of(listed)).open(0), router::reroute, () -> {});
    ByteArrayOutputStream all = new ByteArrayOutputStream();
    while (cursor.nextBlock()) {
      cursor.transferTo(all);
    }
    return all.toByteArray();
  }

  private static byte[] joined(byte[][] blocks) {
    ByteArrayOutputStream all = new ByteArrayOutputStream();
    Stream.of(blocks).forEach(all::writeBytes);
    return all.toByteArray();
  }

  /** Returns at how many of the steps the read ended in a fetch failure. */
  private int failuresAtEachStep(Act act) throws IOException {
    int[] lengths = {100, 0, ChecksummedPiece.MAX_BYTES + 5, 70_000};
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
