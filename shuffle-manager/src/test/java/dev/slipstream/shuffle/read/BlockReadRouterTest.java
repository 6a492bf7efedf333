package dev.slipstream.shuffle.read;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.slipstream.common.metrics.Counter;
import dev.slipstream.common.metrics.ExecutorCounters;
import dev.slipstream.shuffle.LocalSpark;
import dev.slipstream.shuffle.format.MapOutputId;
import dev.slipstream.shuffle.format.ShuffleSerializer;
import dev.slipstream.shuffle.peer.PeerAccess;
import dev.slipstream.shuffle.store.MapOutputStore;
import dev.slipstream.shuffle.store.Outputs;
import dev.slipstream.shuffle.store.StoredMapOutput;
import dev.slipstream.shuffle.store.files.ShuffleFiles;
import dev.slipstream.shuffle.transport.Block;
import dev.slipstream.shuffle.transport.shm.SharedMemoryArenaAccess;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.RandomAccessFile;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Random;
import org.apache.spark.SparkConf;
import org.apache.spark.TaskContext;
import org.apache.spark.serializer.JavaSerializer;
import org.apache.spark.serializer.KryoSerializer;
import org.apache.spark.serializer.SerializationStream;
import org.apache.spark.serializer.Serializer;
import org.apache.spark.shuffle.FetchFailedException;
import org.apache.spark.sql.catalyst.expressions.UnsafeRow;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;
import scala.reflect.ClassTag;

/** Reads through the router and the cursor while the owner evicts, reuses and damages. */
class BlockReadRouterTest {
  private static final List<String> DIRS = Cursors.DIRS;

  private final Random random = new Random(1);
  @AutoClose private final MapOutputStore store = Outputs.newStore(32);
  private final ShuffleFiles files = LocalSpark.files("lz4");
  private final Cursors cursors = new Cursors();
  private final ExecutorCounters counters = cursors.counters;
  private final TaskContext context = cursors.context;
  private final List<Block> listed = new ArrayList<>();
  private final List<byte[]> expected = new ArrayList<>();

  private MapOutputId put(int shuffleId, int map, byte[][] blocks, int runs) {
    MapOutputId id = new MapOutputId(shuffleId, map);
    assertThat(Outputs.put(store, id, blocks, runs)).isTrue();
    for (int partition = 0; partition < blocks.length; partition++) {
      if (blocks[partition].length > 0) {
        listed.add(new Block(Cursors.OWNER, id, map, partition, 1));
        expected.add(blocks[partition]);
      }
    }
    return id;
  }

  /** With no folders, what has left the arena comes by Spark's own fetch. */
  private BlockCursor open(List<String> dirs) {
    return cursors.open(
        PeerAccess.reached(SharedMemoryArenaAccess.own(store.arena()), dirs, true), listed);
  }

  private interface Disturbance {
    void after(long bytesRead) throws IOException;
  }

  private void assertReadsAll(BlockCursor cursor, Disturbance interference) throws IOException {
    List<ByteBuffer> blocks = new ArrayList<>();
    long bytesRead = 0;
    while (cursor.nextBlock()) {
      ByteArrayOutputStream block = new ByteArrayOutputStream();
      for (byte[] part = cursor.readNBytes(50_000);
          part.length > 0;
          part = cursor.readNBytes(50_000)) {
        block.write(part);
        bytesRead += part.length;
        interference.after(bytesRead);
      }
      blocks.add(ByteBuffer.wrap(block.toByteArray()));
    }
    assertThat(blocks).isEqualTo(expected.stream().map(ByteBuffer::wrap).toList());
    assertThat(cursor.bytes).as("what a drained reader keeps").isEmpty();
    store.removeShuffle(listed.get(0).output().shuffleId());
    listed.clear();
    expected.clear();
  }

  @ParameterizedTest
  @ValueSource(booleans = {true, false})
  void resumesExactlyWhenOutputIsEvictedAndOverwrittenInMidRead(boolean filesAreLocal)
      throws IOException {
    for (int round = 0; round < 30; round++) {
      int shuffleId = LocalSpark.newId().shuffleId();
      for (int map = 0; map < 3; map++) {
        put(shuffleId, map, Outputs.awkwardBlocks(random), 1 + random.nextInt(3));
      }
      long moment = random.nextInt(expected.stream().mapToInt(block -> block.length).sum());
      assertReadsAll(
          open(filesAreLocal ? DIRS : List.of()),
          bytesRead -> {
            for (MapOutputId id :
                bytesRead > moment ? store.outputsOf(shuffleId) : List.<MapOutputId>of()) {
              store.evict(id, files);
              Outputs.put(store, new MapOutputId(0, 0), Outputs.awkwardBlocks(random), 1);
              store.removeShuffle(0);
            }
          });
    }
    assertThat(counters.get(Counter.READ_FALLBACKS)).isGreaterThan(10);
    assertThat(counters.get(filesAreLocal ? Counter.READ_FILES : Counter.READ_TCP)).isPositive();
  }

  @Test
  void aClearedGenerationStopsAReadThoughTheBytesAreIntact() throws IOException {
    MapOutputId id = put(LocalSpark.newId().shuffleId(), 0, Outputs.blocks(random, 1000), 1);
    BlockCursor cursor = open(DIRS);
    store.evict(id, files);
    assertReadsAll(cursor, bytesRead -> {});
    assertThat(counters.get(Counter.READ_LOCAL)).isZero();
  }

  @Test
  void theOrderHoldsWhenAnotherTaskHasSeenAnOutputLeave() throws IOException {
    int shuffleId = LocalSpark.newId().shuffleId();
    MapOutputId first = put(shuffleId, 0, Outputs.blocks(random, 1000), 1);
    try (StoredMapOutput second =
        store.acquire(put(shuffleId, 1, Outputs.blocks(random, 1000), 1))) {
      second.writeFiles(files);
    }
    PeerAccess owner = PeerAccess.reached(SharedMemoryArenaAccess.own(store.arena()), DIRS, true);
    BlockReadRouter router = cursors.router(Map.of(Cursors.OWNER, owner), null, listed);
    List<BlockReadRouter.BlockGroup> groups = router.route(listed, null);

    store.evict(first, files);
    owner.arena().forget(shuffleId);

    FallbackFrameReader frames = new FallbackFrameReader(router);
    frames.readFirst(groups, 0);
    assertReadsAll(new BlockCursor(router.task(), frames, () -> {}), bytesRead -> {});
  }

  @Test
  void noFlippedBitReachesTheReader() throws IOException {
    for (int round = 0; round < 200; round++) {
      byte[][] blocks =
          round % 4 == 0 ? Outputs.awkwardBlocks(random) : Outputs.blocks(random, 9, 0, 30, 5);
      try (StoredMapOutput output =
          store.acquire(put(LocalSpark.newId().shuffleId(), 0, blocks, 1 + round % 2))) {
        output.writeFiles(files);
      }
      Outputs.flipBit(store, random);
      assertReadsAll(open(DIRS), bytesRead -> {});
    }
    assertThat(counters.get(Counter.READ_FALLBACKS)).isGreaterThan(80);
  }

  @Test
  void readsMoreSlicesThanOneBatchOfIndexesHolds() throws IOException {
    put(
        LocalSpark.newId().shuffleId(),
        0,
        Outputs.blocks(random, random.ints(9000, 0, 20).toArray()),
        3);
    assertReadsAll(open(DIRS), bytesRead -> {});
    assertThat(counters.get(Counter.READ_FALLBACKS)).isZero();
  }

  @Test
  void aTruncatedFileIsAFetchFailureAndNeverAShortBlock() throws IOException {
    MapOutputId id = put(LocalSpark.newId().shuffleId(), 0, Outputs.blocks(random, 1000), 1);
    store.evict(id, files);
    try (RandomAccessFile file =
        new RandomAccessFile(LocalSpark.RESOLVER.getDataFile(id.shuffleId(), 0), "rw")) {
      file.setLength(600);
    }
    assertThatThrownBy(() -> open(DIRS).nextBlock()).isInstanceOf(FetchFailedException.class);
  }

  @Test
  void aRowStaysValidThroughHasNextAndTheLastForEver() {
    ByteBuffer rows = ByteBuffer.allocate(100_000 * 20);
    while (rows.hasRemaining()) {
      rows.putInt(16).putLong(0).putLong(Long.reverseBytes(rows.position() / 20));
    }
    put(LocalSpark.newId().shuffleId(), 0, new byte[][] {rows.array()}, 3);
    BlockCursor cursor = open(DIRS);
    RowIterator iterator = new RowIterator(cursor, 1, context);
    UnsafeRow row = null;
    for (long index = 0; index < 100_000; index++) {
      row = (UnsafeRow) iterator.next()._2();
      assertThat(iterator.hasNext()).isEqualTo(index < 99_999);
      assertThat(row.getLong(0)).isEqualTo(index);
    }
    cursor.release();
    store.close();
    assertThat(iterator.hasNext()).isFalse();
    assertThat(row.getLong(0)).isEqualTo(99_999);
    assertThat(context.taskMetrics().shuffleReadMetrics().recordsRead()).isEqualTo(100_000);
  }

  @Test
  void aBlockThatEndsInsideARowIsAnError() {
    put(
        LocalSpark.newId().shuffleId(),
        0,
        new byte[][] {ByteBuffer.allocate(12).putInt(16).array()},
        1);
    assertThatThrownBy(new RowIterator(open(DIRS), 1, context)::next)
        .hasMessageContaining("ends inside a row");
  }

  @ParameterizedTest
  @CsvSource({"false, true", "true, true", "true, false"})
  void aSerializersStreamHasBytesAvailableAndIsNeverShort(boolean evicted, boolean filesAreLocal)
      throws IOException {
    for (int round = 0; round < 20; round++) {
      MapOutputId id = put(LocalSpark.newId().shuffleId(), 0, Outputs.awkwardBlocks(random), 3);
      if (evicted) {
        store.evict(id, files);
      }
      BlockCursor cursor = open(filesAreLocal ? DIRS : List.of());
      for (byte[] block : expected) {
        assertThat(cursor.nextBlock()).isTrue();
        assertBehavesAs(new ByteArrayInputStream(block), new BlockStream(cursor));
      }
      store.removeShuffle(id.shuffleId());
      listed.clear();
      expected.clear();
    }
  }

  private void assertBehavesAs(InputStream model, InputStream stream) throws IOException {
    while (model.available() > 0) {
      assertThat(stream.available()).isBetween(1, model.available());
      int length = 1 + random.nextInt(1 << random.nextInt(19));
      if (random.nextInt(3) == 0) {
        assertThat(stream.skip(length)).isEqualTo(model.skip(length));
      } else {
        if (random.nextBoolean()) {
          stream.mark(length);
          stream.readNBytes(length);
          stream.reset();
        }
        byte[] read = new byte[length];
        int count = stream.read(read);
        assertThat(ByteBuffer.wrap(read, 0, count))
            .isEqualTo(ByteBuffer.wrap(model.readNBytes(length)));
      }
    }
    assertThat(stream.available()).isZero();
    assertThat(stream.read()).isEqualTo(-1);
  }

  @ParameterizedTest
  @ValueSource(booleans = {true, false})
  void recordsComeFromEveryBlockThroughOneStreamOrOneForEach(boolean kryo) {
    SparkConf conf = new SparkConf(false);
    Serializer serializer = kryo ? new KryoSerializer(conf) : new JavaSerializer(conf);
    byte[][] blocks = new byte[3][];
    for (int partition = 0; partition < blocks.length; partition++) {
      ByteArrayOutputStream block = new ByteArrayOutputStream();
      try (SerializationStream out = serializer.newInstance().serializeStream(block)) {
        out.writeKey(partition, ClassTag.Any()).writeValue("value", ClassTag.Any());
      }
      blocks[partition] = block.toByteArray();
    }
    put(LocalSpark.newId().shuffleId(), 0, blocks, 2);
    List<Object> keys = new ArrayList<>();
    new RecordIterator(open(DIRS), ShuffleSerializer.of(serializer), context)
        .foreach(record -> keys.add(record._1()));
    assertThat(keys).containsExactly(0, 1, 2);
  }
}
