package dev.slipstream.shuffle.write;

import static org.assertj.core.api.Assertions.assertThat;

import dev.slipstream.shuffle.LocalSpark;
import dev.slipstream.shuffle.format.MapOutputId;
import dev.slipstream.shuffle.store.MapOutputStore;
import dev.slipstream.shuffle.store.Outputs;
import dev.slipstream.shuffle.store.StoredMapOutput;
import dev.slipstream.shuffle.store.files.ShuffleFiles;
import java.io.ByteArrayOutputStream;
import java.io.File;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.stream.Stream;
import org.apache.spark.TaskContext;
import org.apache.spark.memory.TaskMemoryManager;
import org.apache.spark.unsafe.Platform;
import org.junit.jupiter.api.AfterEach;

/** One task that builds one output, and leaves nothing behind. */
abstract class BuilderFixture {
  static final long HEAP_LIMIT = 50 << 20;

  final Random random = new Random(1);
  final MapOutputId id = LocalSpark.newId();
  final TaskContext task = LocalSpark.newTask();
  final TaskMemoryManager memory = task.taskMemoryManager();

  boolean storesRaw = true;
  boolean alwaysFiles;

  MapOutputBuilder builder(
      MapOutputStore store, ShuffleFiles files, int partitions, long heapLimit) {
    var destination =
        new SlipstreamWriter.Destination(
            store,
            files,
            () -> storesRaw && files.format().canCompressLater(),
            alwaysFiles,
            heapLimit,
            LocalSpark.newCounters(),
            any -> {});
    return new MapOutputBuilder(destination, id, partitions, task);
  }

  @AfterEach
  void leavesNoMemoryOrScratchFile() {
    assertThat(memory.cleanUpAllAllocatedMemory()).isZero();
    File data = LocalSpark.RESOLVER.getDataFile(id.shuffleId(), id.mapId());
    assertThat(data.getParentFile().list())
        .noneMatch(name -> name.startsWith(data.getName() + "."));
  }

  /** Stages half-compressible records until there are so many bytes, and returns the blocks. */
  byte[][] stage(StagingBuffer staging, int partitions, int totalBytes, int maxRecord)
      throws IOException {
    List<ByteArrayOutputStream> blocks =
        Stream.generate(ByteArrayOutputStream::new).limit(partitions).toList();
    for (int staged = 0; staged < totalBytes; ) {
      byte[] record = new byte[1 + random.nextInt(maxRecord)];
      random.nextBytes(record);
      Arrays.fill(record, 0, record.length / 2, (byte) 1);
      int partition = random.nextInt(partitions);
      staging.writeSized(partition, record, Platform.BYTE_ARRAY_OFFSET, record.length);
      blocks.get(partition).write(ByteBuffer.allocate(4).putInt(record.length).array());
      blocks.get(partition).write(record);
      staged += record.length;
    }
    return blocks.stream().map(ByteArrayOutputStream::toByteArray).toArray(byte[][]::new);
  }

  void assertStored(MapOutputStore store, ShuffleFiles files, byte[][] blocks) throws IOException {
    try (StoredMapOutput output = store == null ? null : store.acquire(id)) {
      for (int partition = 0; partition < blocks.length; partition++) {
        byte[] block =
            output != null
                ? Outputs.read(files.format(), output, partition)
                : LocalSpark.readFile(files, id, partition);
        assertThat(Arrays.mismatch(block, blocks[partition])).isEqualTo(-1);
      }
    }
  }

  void squeeze() {
    LocalSpark.squeeze(task);
  }
}
