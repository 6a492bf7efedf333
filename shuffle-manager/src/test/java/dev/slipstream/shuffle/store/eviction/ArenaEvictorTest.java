package dev.slipstream.shuffle.store.eviction;

import static org.assertj.core.api.Assertions.assertThat;

import dev.slipstream.common.memory.MemoryBudget;
import dev.slipstream.common.metrics.ExecutorCounters;
import dev.slipstream.shuffle.LocalSpark;
import dev.slipstream.shuffle.format.MapOutputId;
import dev.slipstream.shuffle.store.MapOutputStore;
import dev.slipstream.shuffle.store.Outputs;
import dev.slipstream.shuffle.store.StoredMapOutput;
import dev.slipstream.shuffle.store.arena.Arena;
import dev.slipstream.shuffle.store.arena.ArenaLayout;
import dev.slipstream.shuffle.store.files.ShuffleFiles;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Random;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.Stream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

class ArenaEvictorTest {
  private static final long TICK_NANOS = 500_000_000;

  private final Random random = new Random(1);
  private final MemoryBudget budget = MemoryBudget.unlimited();
  private final ExecutorCounters counters = LocalSpark.newCounters();
  private final ShuffleFiles files = LocalSpark.files("lz4");
  private final AtomicLong clockNanos = new AtomicLong();
  private final List<Long> askedAtTicks = new ArrayList<>();
  private int[] idle = {};

  /** The host is short of memory while the arena has more than this. */
  private long affordableBytes = Long.MAX_VALUE;

  @AutoClose private MapOutputStore store;
  private ArenaEvictor evictor;

  @BeforeEach
  void start() throws IOException {
    store = new MapOutputStore(new Arena(new ArenaLayout(32 << 20), budget, Arena.Registrar.NONE));
    evictor =
        new ArenaEvictor(
            store,
            files,
            counters,
            shuffleIds -> {
              askedAtTicks.add(clockNanos.get() / TICK_NANOS);
              return idle;
            },
            clockNanos::get);
  }

  private void tick(int times) {
    for (int tick = 0; tick < times; tick++) {
      evictor.shrink(
          () ->
              Optional.of("it is short")
                  .filter(any -> store.arena().committedBytes() > affordableBytes));
      evictor.makeRoom();
      clockNanos.addAndGet(TICK_NANOS);
    }
  }

  private MapOutputId put(byte[][] blocks) {
    MapOutputId id = LocalSpark.newId();
    assertThat(Outputs.put(store, id, blocks, 1)).isTrue();
    return id;
  }

  /** What the kernel has of this arena, by the descriptors that keep it. */
  private long openSegments() throws IOException {
    String name = store.arena().memory().location().name();
    String maps = Files.readString(Path.of("/proc/self/maps"));
    try (Stream<Path> open = Files.list(Path.of("/proc/self/fd"))) {
      long count = open.filter(link -> targetOf(link).contains(name)).count();
      assertThat(maps.lines().filter(line -> line.contains(name))).hasSize((int) count);
      return count;
    }
  }

  private static String targetOf(Path link) {
    try {
      return Files.readSymbolicLink(link).toString();
    } catch (IOException closedMeanwhile) {
      return "";
    }
  }

  @Test
  void asksEverLessOftenUntilSomethingChanges() {
    MapOutputId first = put(Outputs.blocks(random, 20 << 20));
    tick(100);
    assertThat(askedAtTicks).containsExactly(0L, 1L, 3L, 7L, 15L, 31L, 63L, 95L);
    idle = new int[] {first.shuffleId()};
    MapOutputId second = put(Outputs.blocks(random, 10));
    tick(1);
    assertThat(store.shuffleIds()).containsExactly(second.shuffleId());
  }

  @Test
  void anArenaThatHasLongBeenEmptyGivesItsPagesBackAndWorksAgain() throws IOException {
    MapOutputId id = put(Outputs.blocks(random, 14 << 20));
    tick(200);
    store.removeShuffle(id.shuffleId());
    tick(100);
    assertThat(openSegments()).isEqualTo(4);
    tick(30);
    assertThat(openSegments()).isOne();
    assertThat(budget.usedBytes(MemoryBudget.Use.ARENA)).isEqualTo(4 << 20);
    byte[][] blocks = Outputs.blocks(random, 14 << 20);
    try (StoredMapOutput output = store.acquire(put(blocks))) {
      assertThat(Arrays.mismatch(Outputs.read(output, 0), blocks[0])).isNegative();
    }
  }

  @Test
  void whenTheHostRunsShortOutputThatIsStillNeededMovesToFilesAsFarAsItMust() throws IOException {
    Map<MapOutputId, byte[][]> outputs = new LinkedHashMap<>();
    for (int map = 0; map < 9; map++) {
      byte[][] blocks = Outputs.blocks(random, 3 << 20);
      outputs.put(put(blocks), blocks);
    }
    affordableBytes = 16 << 20;
    tick(1);
    assertThat(openSegments()).isEqualTo(4);
    assertThat(store.shuffleIds()).hasSize(3);
    for (var entry : outputs.entrySet()) {
      try (StoredMapOutput output = store.acquire(entry.getKey())) {
        byte[] block =
            output != null
                ? Outputs.read(output, 0)
                : LocalSpark.readFile(files, entry.getKey(), 0);
        assertThat(Arrays.mismatch(block, entry.getValue()[0])).isNegative();
      }
    }
  }

  @Test
  void anArenaThatIsClosedIsLeftAlone() {
    put(Outputs.blocks(random, 14 << 20));
    store.close();
    affordableBytes = 0;
    tick(1);
    assertThat(store.arena().committedBytes()).isEqualTo(16 << 20);
  }
}
