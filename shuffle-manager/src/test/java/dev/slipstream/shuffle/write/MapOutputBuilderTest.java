package dev.slipstream.shuffle.write;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.slipstream.shuffle.LocalSpark;
import dev.slipstream.shuffle.format.FrameFormat;
import dev.slipstream.shuffle.format.Frames;
import dev.slipstream.shuffle.store.MapOutputStore;
import dev.slipstream.shuffle.store.Outputs;
import dev.slipstream.shuffle.store.files.ShuffleFiles;
import java.io.File;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import org.apache.spark.executor.TaskMetrics;
import org.apache.spark.storage.ShuffleBlockId;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import scala.Option;

class MapOutputBuilderTest extends BuilderFixture {
  @ParameterizedTest
  @CsvSource({
    "lz4, 64, 5, 1000, 100, true",
    "lz4, 64, 3000, 20000, 10, true",
    "lz4, 128, 7, 40000000, 30000000, true",
    "lz4+aes, 64, 50000, 20000000, 300, true",
    "lz4+aes, 20, 9, 40000000, 5000, false",
    "lz4, 4, 9, 6000000, 500, false",
    "lz4, 20, 9, 40000000, 5000, false",
    "none, 4, 9, 20000000, 20000000, false",
    "zstd, 4, 300, 20000000, 5000, false",
    "lzf, 4, 3, 20000000, 5000, false",
    "dev.slipstream.shuffle.write.OneStreamCodec, 4, 3, 20000000, 5000, false"
  })
  void everyByteArrivesInMemoryOrInFiles(
      String codec, int capMib, int partitions, int bytes, int maxRecord, boolean fits)
      throws IOException {
    ShuffleFiles files = LocalSpark.files(codec);
    try (MapOutputStore store = Outputs.newStore(capMib)) {
      byte[][] blocks;
      MapOutputBuilder.Committed committed;
      try (MapOutputBuilder builder = builder(store, files, partitions, 0)) {
        blocks = stage(builder.staging(), partitions, bytes, maxRecord);
        committed = builder.commit();
      }
      assertThat(committed.memoryBytes() > 0).isEqualTo(fits);
      assertThat(store.arena().usedBytes() > 0).isEqualTo(fits);
      assertStored(store, files, blocks);
      for (int partition = 0; partition < partitions; partition++) {
        assertThat(committed.sizes()[partition] > 0).isEqualTo(blocks[partition].length > 0);
      }
    }
  }

  @ParameterizedTest
  @CsvSource({"lz4, 1000000", "lz4, 50000", "zstd, 8000000", "none, 1000000"})
  void estimatesTheSizeOfSparksFile(String codec, int bytes) throws IOException {
    ShuffleFiles files = LocalSpark.files(codec);
    try (MapOutputStore store = Outputs.newStore(64);
        MapOutputBuilder builder = builder(store, files, 20, HEAP_LIMIT)) {
      stage(builder.staging(), 20, bytes, 200);
      double estimate = LongStream.of(builder.commit().sizes()).sum();
      assertThat(estimate / store.evict(id, files)).isBetween(0.9, 1.1);
    }
  }

  @Test
  void aTinyBlockBesideVeryCompressibleOnesReportsASize() throws IOException {
    try (MapOutputStore store = Outputs.newStore(64);
        MapOutputBuilder builder = builder(store, LocalSpark.files("zstd"), 2, HEAP_LIMIT)) {
      new StagingOutputStream(builder.staging(), 0).write(new byte[1 << 20]);
      new StagingOutputStream(builder.staging(), 1).write(1);
      assertThat(builder.commit().sizes()[1]).isPositive();
    }
  }

  @ParameterizedTest
  @CsvSource({"true, 1", "false, 0.6"})
  void framesAreCompressedInTheArenaOnRequest(boolean raw, double share) throws IOException {
    storesRaw = raw;
    ShuffleFiles files = LocalSpark.files("lz4");
    try (MapOutputStore store = Outputs.newStore(64);
        MapOutputBuilder builder = builder(store, files, 5, HEAP_LIMIT)) {
      byte[][] blocks = stage(builder.staging(), 5, 9_000_000, 500);
      MapOutputBuilder.Committed committed = builder.commit();
      assertThat(store.arena().usedBytes() / 9e6).isBetween(share - 0.1, share + 0.05);
      assertThat(LongStream.of(committed.lengths()).sum()).isEqualTo(committed.memoryBytes());
      assertThat(Arrays.equals(committed.sizes(), committed.lengths())).isEqualTo(!raw);
      assertStored(store, files, blocks);
    }
  }

  @Test
  void noBlockIsFarLargerThanTheTrackerIsTold() throws IOException {
    try (MapOutputStore store = Outputs.newStore(64);
        MapOutputBuilder builder = builder(store, LocalSpark.files("lz4"), 1, HEAP_LIMIT)) {
      new StagingOutputStream(builder.staging(), 0).write(new byte[20 << 20]);
      MapOutputBuilder.Committed committed = builder.commit();
      assertThat(committed.lengths()[0])
          .isLessThanOrEqualTo(FrameFormat.MAX_RAW_RATIO * committed.sizes()[0]);
    }
  }

  /** With an arena of so many MiB, or none, and flushes at random moments. */
  @ParameterizedTest
  @CsvSource({"0, false", "0, true", "4, false", "4, true", "64, false", "64, true"})
  void everyBlockIsWholeWhereverItsBatchesEnd(int capMib, boolean inOrder) throws IOException {
    ShuffleFiles files = LocalSpark.files("lz4");
    int partitions = 40;
    byte[][] blocks = new byte[partitions][0];
    try (MapOutputStore store = capMib == 0 ? null : Outputs.newStore(capMib);
        MapOutputBuilder builder = builder(store, files, partitions, 0)) {
      IntStream picks = random.ints(60, 0, partitions);
      if (inOrder) {
        builder.staging().expectPartitionOrder();
      }
      for (int partition : (inOrder ? picks.sorted() : picks).toArray()) {
        if (random.nextInt(4) == 0) {
          builder.staging().flush(inOrder ? partition : 0);
        }
        byte[] bytes = Outputs.blocks(random, random.nextInt(1 << (10 + random.nextInt(12))))[0];
        new StagingOutputStream(builder.staging(), partition).write(bytes);
        blocks[partition] = Frames.joined(List.of(blocks[partition], bytes));
      }
      assertThat(builder.commit().fileBytes() > 0).isEqualTo(capMib < 64);
      assertStored(store, files, blocks);
      TaskMetrics metrics = new TaskMetrics();
      builder.reportMemory(metrics);
      assertThat(metrics.diskBytesSpilled() > 0).isEqualTo(capMib < 64 && !inOrder);
    }
  }

  @Test
  void aSinglePartitionIsWrittenOnceHoweverLargeItIs() throws IOException {
    ShuffleFiles files = LocalSpark.files("lz4");
    byte[][] blocks = Outputs.blocks(random, 40 << 20);
    try (MapOutputBuilder builder = builder(null, files, 1, 0)) {
      new StagingOutputStream(builder.staging(), 0).write(blocks[0]);
      builder.commit();
      assertStored(null, files, blocks);
      TaskMetrics metrics = new TaskMetrics();
      builder.reportMemory(metrics);
      assertThat(metrics.diskBytesSpilled()).isZero();
    }
  }

  @Test
  void withIoEncryptionNoFileHoldsPlainTextNotEvenASpill() throws IOException {
    byte[] secret = "a secret ".repeat(100).getBytes(StandardCharsets.UTF_8);
    try (MapOutputBuilder builder = builder(null, LocalSpark.files("none+aes"), 2, 0)) {
      new StagingOutputStream(builder.staging(), 0).write(secret);
      builder.staging().flush(0);
      builder.commit();
      File data = LocalSpark.RESOLVER.getDataFile(id.shuffleId(), id.mapId());
      assertThat(data.getParentFile().listFiles((folder, name) -> name.startsWith(data.getName())))
          .hasSize(2)
          .allSatisfy(
              file ->
                  assertThat(file)
                      .content(StandardCharsets.ISO_8859_1)
                      .hasSizeGreaterThan(900)
                      .doesNotContain("secret"));
    }
  }

  @Test
  void aSecondAttemptWithTheSameIdReportsTheFirstOnesOutput() throws IOException {
    ShuffleFiles files = LocalSpark.files("lz4");
    try (MapOutputStore store = Outputs.newStore(64);
        MapOutputBuilder first = builder(store, files, 3, HEAP_LIMIT)) {
      byte[][] blocks = stage(first.staging(), 3, 100_000, 100);
      long[] lengths = first.commit().lengths();
      long usedBytes = store.arena().usedBytes();
      try (MapOutputBuilder second = builder(store, files, 3, HEAP_LIMIT)) {
        stage(second.staging(), 3, 1, 100);
        assertThat(second.commit().lengths()).isEqualTo(lengths);
      }
      assertStored(store, files, blocks);
      assertThat(store.arena().usedBytes()).isEqualTo(usedBytes);
    }
  }

  @Test
  void aFailedTaskLeavesNothing() throws IOException {
    try (MapOutputStore store = Outputs.newStore(20)) {
      for (int bytes : new int[] {18_000_000, 36_000_000, 70_000_000}) {
        try (MapOutputBuilder builder = builder(store, LocalSpark.files("lz4"), 3, HEAP_LIMIT)) {
          stage(builder.staging(), 3, bytes, 9000);
          assertThatThrownBy(() -> new StagingOutputStream(builder.staging(), 3).write(1))
              .isInstanceOf(IndexOutOfBoundsException.class);
        }
        assertThat(store.arena().usedBytes()).isZero();
      }
    }
  }

  @ParameterizedTest
  @CsvSource({"0, true", "100000, true", "6000000, false"})
  void forAShuffleServiceTheFilesAreWholeAndTheirLengthsExact(int bytes, boolean fits)
      throws IOException {
    alwaysFiles = true;
    ShuffleFiles files = LocalSpark.files("lz4");
    try (MapOutputStore store = Outputs.newStore(4);
        MapOutputBuilder builder = builder(store, files, 5, HEAP_LIMIT)) {
      byte[][] blocks = stage(builder.staging(), 5, bytes, 500);
      long[] sizes = builder.commit().sizes();
      assertStored(store, files, blocks);
      assertThat(store.outputsOf(id.shuffleId())).hasSize(fits ? 1 : 0);
      assertThat(store.evict(id, files)).as("bytes written again").isZero();
      assertStored(store, files, blocks);
      for (int partition = 0; partition < 5; partition++) {
        assertThat(sizes[partition])
            .isEqualTo(
                LocalSpark.RESOLVER
                    .getBlockData(
                        new ShuffleBlockId(id.shuffleId(), id.mapId(), partition), Option.empty())
                    .size());
      }
    }
  }
}
