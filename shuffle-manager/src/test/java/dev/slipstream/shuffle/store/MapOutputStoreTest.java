package dev.slipstream.shuffle.store;

import static org.assertj.core.api.Assertions.assertThat;

import dev.slipstream.common.memory.MemoryBudget;
import dev.slipstream.shuffle.LocalSpark;
import dev.slipstream.shuffle.format.MapOutputId;
import dev.slipstream.shuffle.store.arena.Arena;
import dev.slipstream.shuffle.store.arena.ArenaLayout;
import dev.slipstream.shuffle.store.files.ShuffleFiles;
import java.io.IOException;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.stream.LongStream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class MapOutputStoreTest {
  private final Random random = new Random(1);
  @AutoClose private final MapOutputStore store = Outputs.newStore(12);
  private final MapOutputId id = LocalSpark.newId();

  @Test
  void blocksOfAnyShapeComeBackAndTheirMemoryIsFreed() throws IOException {
    for (int round = 0; round < 100; round++) {
      byte[][] blocks = Outputs.awkwardBlocks(random);
      assertThat(Outputs.put(store, id, blocks, 1 + round % 4)).isTrue();
      try (StoredMapOutput output = store.acquire(id)) {
        for (int partition = 0; partition < blocks.length; partition++) {
          assertThat(Outputs.read(output, partition)).isEqualTo(blocks[partition]);
        }
      }
      store.removeShuffle(id.shuffleId());
      assertThat(store.arena().usedBytes()).isZero();
    }
  }

  @Test
  void commitsOnlyWhatIsUsedAndNeverPassesTheCap() {
    assertThat(store.arena().committedBytes()).isEqualTo(4 << 20);
    int stored = 0;
    while (Outputs.put(store, new MapOutputId(1, stored), Outputs.blocks(random, 1 << 20), 1)) {
      stored++;
    }
    assertThat(stored).isEqualTo(11);
    assertThat(store.arena().committedBytes()).isEqualTo(12 << 20);
  }

  @Test
  void aFullBucketRefusesAnOutputAndLosesNone() {
    List<MapOutputId> stored =
        LongStream.range(0, 2000)
            .mapToObj(map -> new MapOutputId(1, map))
            .filter(output -> Outputs.put(store, output, Outputs.blocks(random, 1), 1))
            .toList();
    assertThat(stored).hasSize(store.arena().layout().buckets() * ArenaLayout.SLOTS_PER_BUCKET);
    assertThat(store.outputsOf(1)).isEqualTo(stored);
    assertThat(store.fullness()).isGreaterThan(1);
  }

  @Test
  void aReferenceDelaysReuseEvenPastClosing() throws IOException {
    byte[][] blocks = Outputs.blocks(random, 1000);
    Outputs.put(store, id, blocks, 1);
    try (StoredMapOutput output = store.acquire(id)) {
      store.remove(id);
      assertThat(store.acquire(id)).isNull();
      Outputs.put(store, LocalSpark.newId(), Outputs.blocks(random, 1000), 1);
      store.close();
      assertThat(Outputs.read(output, 0)).isEqualTo(blocks[0]);
    }
    assertThat(store.arena().memory().location().exists()).isFalse();
  }

  @ParameterizedTest
  @ValueSource(strings = {"none", "lz4", "zstd", "snappy", "lzf"})
  void evictionWritesCompressedFilesThatSparksResolverFinds(String codec) throws IOException {
    ShuffleFiles files = LocalSpark.files(codec);
    byte[][] blocks = Outputs.blocks(random, 0, 700_000, 0, 3);
    Arrays.fill(blocks[1], 0, 600_000, (byte) 0);
    Outputs.put(store, id, blocks, 3);
    assertThat(store.evict(id, files))
        .isLessThan(codec.equals("none") ? 710_000 : 150_000)
        .isEqualTo(LocalSpark.RESOLVER.getDataFile(id.shuffleId(), id.mapId()).length());
    assertThat(store.arena().usedBytes()).isZero();
    for (int partition = 0; partition < blocks.length; partition++) {
      assertThat(LocalSpark.readFile(files, id, partition)).isEqualTo(blocks[partition]);
    }
  }

  @Test
  void aRemovedShuffleGetsNoFiles() throws IOException {
    Outputs.put(store, id, Outputs.blocks(random, 10), 1);
    try (StoredMapOutput output = store.acquire(id)) {
      store.removeShuffle(id.shuffleId());
      output.writeFiles(LocalSpark.files("lz4"));
    }
    assertThat(LocalSpark.RESOLVER.getDataFile(id.shuffleId(), id.mapId())).doesNotExist();
  }

  @Test
  void theArenaTakesOnlyWhatTheBudgetHasLeftAndGivesItBack() throws IOException {
    MemoryBudget budget = new MemoryBudget(10 << 20, true, wanted -> "");
    try (MapOutputStore small =
        new MapOutputStore(new Arena(new ArenaLayout(64 << 20), budget, Arena.Registrar.NONE))) {
      byte[][] blocks = {new byte[5 << 20]};
      assertThat(Outputs.put(small, new MapOutputId(1, 1), blocks, 1)).isTrue();
      assertThat(Outputs.put(small, new MapOutputId(1, 2), blocks, 1)).isFalse();
      assertThat(budget.usedBytes(MemoryBudget.Use.ARENA))
          .isEqualTo(8 << 20)
          .isEqualTo(small.arena().committedBytes());
    }
    assertThat(budget.freeBytes()).isEqualTo(10 << 20);
  }

  @Test
  void aFailedWriteLeavesNoFile() throws IOException {
    try (ShuffleFiles.DataFile file = LocalSpark.files("lz4").create(id, 2)) {
      file.append((partition, out) -> out.write(new byte[1 << 20]));
    }
    assertThat(LocalSpark.filesOf(id)).isEmpty();
  }

  @Test
  void aRunFitsTheGapsThatOthersLeave() {
    for (int map = 0; map < 10; map++) {
      assertThat(
              Outputs.put(
                  store, new MapOutputId(map % 2, map), Outputs.blocks(random, 1_100_000), 1))
          .isTrue();
    }
    store.removeShuffle(0);
    assertThat(Outputs.put(store, id, Outputs.blocks(random, 5_000_000), 1)).isTrue();
  }
}
