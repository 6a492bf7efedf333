package dev.slipstream.shuffle.write;

import static org.assertj.core.api.Assertions.assertThat;

import dev.slipstream.shuffle.LocalSpark;
import dev.slipstream.shuffle.store.MapOutputStore;
import dev.slipstream.shuffle.store.Outputs;
import dev.slipstream.shuffle.store.files.ShuffleFiles;
import java.io.IOException;
import java.util.Arrays;
import java.util.concurrent.CompletableFuture;
import org.apache.spark.executor.TaskMetrics;
import org.apache.spark.memory.MemoryConsumer;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class StagingMemoryTest extends BuilderFixture {
  @Test
  void givesItsBufferUpWhileTheTaskNeedsTheMemory() throws IOException {
    ShuffleFiles files = LocalSpark.files("lz4");
    try (MapOutputStore store = Outputs.newStore(64);
        MapOutputBuilder builder = builder(store, files, 3, HEAP_LIMIT)) {
      byte[][] blocks = stage(builder.staging(), 3, 2_000_000, 100);
      assertThat(memory.getMemoryConsumptionForThisTask()).isEqualTo(StagingMemory.MAX_BYTES);
      squeeze();
      assertThat(memory.getMemoryConsumptionForThisTask()).isZero();
      new StagingOutputStream(builder.staging(), 2).write(new byte[2_000_000]);
      blocks[2] = Arrays.copyOf(blocks[2], blocks[2].length + 2_000_000);
      assertThat(memory.getMemoryConsumptionForThisTask()).isEqualTo(StagingMemory.MAX_BYTES);
      builder.commit();
      assertStored(store, files, blocks);
    }
  }

  @ParameterizedTest
  @CsvSource({
    "lz4, 4, 45000000, false",
    "lz4, 20, 47000000, false",
    "lz4, 20, 110000000, true",
    "dev.slipstream.shuffle.write.OneStreamCodec, 4, 75000000, true"
  })
  void whatHasNoRoomSpillsOnlyPastTheHeapLimit(String codec, int capMib, int bytes, boolean spills)
      throws IOException {
    ShuffleFiles files = LocalSpark.files(codec);
    try (MapOutputStore store = Outputs.newStore(capMib);
        MapOutputBuilder builder = builder(store, files, 7, HEAP_LIMIT)) {
      byte[][] blocks = stage(builder.staging(), 7, bytes, 5000);
      assertThat(builder.commit().fileBytes()).isPositive();
      assertStored(store, files, blocks);

      TaskMetrics metrics = new TaskMetrics();
      builder.reportMemory(metrics);
      assertThat(metrics.diskBytesSpilled() > 0).isEqualTo(spills);
      assertThat(metrics.peakExecutionMemory()).isBetween(45L << 20, HEAP_LIMIT);
    }
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void outputOnTheHeapStaysInOrderWhenMemoryComesAndGoes(boolean taskNeedsMemory)
      throws IOException {
    ShuffleFiles files = LocalSpark.files("lz4");
    try (MapOutputStore store = Outputs.newStore(20);
        MapOutputBuilder builder = builder(store, files, 3, HEAP_LIMIT)) {
      // What waits does not fit the arena, though the last bytes would.
      byte[][] blocks = stage(builder.staging(), 3, 34_000_000, 5000);
      assertThat(memory.getMemoryConsumptionForThisTask()).isGreaterThan(31 << 20);
      if (taskNeedsMemory) {
        squeeze();
        assertThat(memory.getMemoryConsumptionForThisTask()).isZero();
      }
      new StagingOutputStream(builder.staging(), 2).write(new byte[100]);
      blocks[2] = Arrays.copyOf(blocks[2], blocks[2].length + 100);
      builder.commit();
      assertStored(store, files, blocks);
    }
  }

  @Test
  void aFeederThreadGetsAllButTheBuffer() throws IOException {
    ShuffleFiles files = LocalSpark.files("lz4");
    try (MapOutputStore store = Outputs.newStore(20);
        MapOutputBuilder builder = builder(store, files, 3, HEAP_LIMIT)) {
      byte[][] blocks = stage(builder.staging(), 3, 45_000_000, 5000);
      assertThat(memory.getMemoryConsumptionForThisTask()).isGreaterThan(45 << 20);
      CompletableFuture.runAsync(this::squeeze).join();
      assertThat(memory.getMemoryConsumptionForThisTask()).isEqualTo(StagingMemory.MAX_BYTES);
      builder.commit();
      assertStored(store, files, blocks);
    }
  }

  @Test
  void aFeederThreadMayAskAtAnyMoment() throws IOException {
    ShuffleFiles files = LocalSpark.files("lz4");
    CompletableFuture<Void> written = new CompletableFuture<>();
    try (MapOutputStore store = Outputs.newStore(4);
        MapOutputBuilder builder = builder(store, files, 3, HEAP_LIMIT)) {
      var feeder =
          CompletableFuture.runAsync(
              () -> {
                while (!written.isDone()) {
                  synchronized (memory) {
                    squeeze();
                  }
                  Thread.yield();
                }
              });
      try {
        byte[][] blocks = stage(builder.staging(), 3, 90_000_000, 5000);
        builder.commit();
        assertStored(store, files, blocks);
      } finally {
        written.complete(null);
        feeder.join();
      }
    }
  }

  @Test
  @Timeout(60)
  void doesNotWaitForAnotherTasksMemory() throws IOException {
    ShuffleFiles files = LocalSpark.files("lz4");
    MemoryConsumer other = LocalSpark.takeAllMemory(LocalSpark.newTask());
    try (MapOutputStore store = Outputs.newStore(4);
        MapOutputBuilder builder = builder(store, files, 3, HEAP_LIMIT)) {
      byte[][] blocks = stage(builder.staging(), 3, 8_000_000, 5000);
      builder.commit();
      assertStored(store, files, blocks);
    } finally {
      other.freeMemory(other.getUsed());
    }
  }
}
