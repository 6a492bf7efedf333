package dev.slipstream.shuffle.read;

import static org.assertj.core.api.Assertions.assertThat;

import dev.slipstream.common.metrics.Counter;
import dev.slipstream.common.metrics.ExecutorCounters;
import dev.slipstream.rdma.ConnectionMode;
import dev.slipstream.rdma.messages.LoopbackEndpoints;
import dev.slipstream.shuffle.LocalSpark;
import dev.slipstream.shuffle.format.BlockRange;
import dev.slipstream.shuffle.format.MapOutputId;
import dev.slipstream.shuffle.peer.PeerAccess;
import dev.slipstream.shuffle.peer.TwoExecutors;
import dev.slipstream.shuffle.store.MapOutputStore;
import dev.slipstream.shuffle.store.Outputs;
import dev.slipstream.shuffle.store.files.ShuffleFileReader;
import dev.slipstream.shuffle.store.files.ShuffleFileWriter;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.concurrent.atomic.AtomicLong;
import org.apache.spark.SparkConf;
import org.apache.spark.TaskContext;
import org.apache.spark.network.buffer.ManagedBuffer;
import org.apache.spark.network.buffer.NioManagedBuffer;
import org.apache.spark.storage.BlockManagerId;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Reads files by messages through the router and the cursor, while the owner fails. */
class RendezvousStreamsTest {
  private static final BlockManagerId OWNER =
      LocalSpark.CONTEXT.env().blockManager().blockManagerId();

  private final Random random = new Random(1);
  private final ExecutorCounters counters = LocalSpark.newCounters();
  private final ShuffleFileWriter files = LocalSpark.files("none");
  private final ShuffleFileReader checked = LocalSpark.checkedFiles(files);
  private final List<Block> listed = new ArrayList<>();

  /** How many bytes the owner's disk gives before it fails once. */
  private final AtomicLong goodBytes = new AtomicLong(Long.MAX_VALUE);

  private ManagedBuffer serve(BlockRange range) throws IOException {
    ByteBuffer bytes = checked.serve(range).nioByteBuffer();
    int size = bytes.remaining();
    long good = goodBytes.getAndAdd(-size);
    return new NioManagedBuffer(good >= 0 && good < size ? bytes.limit((int) good) : bytes) {
      @Override
      public long size() {
        return size;
      }
    };
  }

  /** Returns all the bytes of each stream that a reader should see. */
  private List<ByteBuffer> writeFiles(MapOutputStore store, boolean inBatches) throws IOException {
    List<ByteBuffer> streams = new ArrayList<>();
    int shuffleId = LocalSpark.newId().shuffleId();
    listed.clear();
    for (int map = 0; map < 3; map++) {
      byte[][] blocks = Outputs.blocks(random, 700_000, 0, 1 + random.nextInt(900_000), 5);
      MapOutputId id = new MapOutputId(shuffleId, map);
      assertThat(Outputs.put(store, id, blocks, 1)).isTrue();
      store.evict(id, files);
      ByteArrayOutputStream stream = new ByteArrayOutputStream();
      for (int partition : new int[] {0, 2, 3}) {
        listed.add(new Block(OWNER, id, map, partition, blocks[partition].length));
        stream.write(blocks[partition]);
        if (!inBatches || partition == 3) {
          streams.add(ByteBuffer.wrap(stream.toByteArray()));
          stream.reset();
        }
      }
    }
    return streams;
  }

  private List<ByteBuffer> readAll(PeerAccess owner, boolean inBatches) throws IOException {
    TaskContext context = org.apache.spark.TaskContext$.MODULE$.empty();
    ShuffleReadContext task =
        new ShuffleReadContext(
            context,
            context.taskMetrics().createTempShuffleReadMetrics(),
            counters,
            files.encoding(),
            checked,
            inBatches);
    BlockReadRouter router = new BlockReadRouter(task, Map.of(OWNER, owner));
    BlockCursor cursor =
        new BlockCursor(task, router.route(List.of(listed)).open(0), router::reroute, () -> {});
    List<ByteBuffer> streams = new ArrayList<>();
    while (cursor.nextBlock()) {
      streams.add(ByteBuffer.wrap(cursor.readAllBytes()));
    }
    return streams;
  }

  @ParameterizedTest
  @ValueSource(booleans = {true, false})
  void sparksFetchTakesUpAtTheExactByte(boolean inBatches) throws IOException {
    try (TwoExecutors two =
        new TwoExecutors(
            LoopbackEndpoints.overTcp(ConnectionMode.MANAGED),
            LoopbackEndpoints.overTcp(ConnectionMode.MANAGED),
            new SparkConf(false),
            this::serve)) {
      PeerAccess owner = two.connect();
      List<ByteBuffer> expected = writeFiles(two.store, inBatches);
      int bytes = expected.stream().mapToInt(ByteBuffer::remaining).sum();
      assertThat(readAll(owner, inBatches)).isEqualTo(expected);
      assertThat(counters.get(Counter.READ_RENDEZVOUS)).isEqualTo(bytes);
      assertThat(counters.get(Counter.READ_TCP)).isZero();

      for (int round = 1; round <= 20; round++) {
        goodBytes.set(random.nextInt(bytes));
        assertThat(readAll(owner, inBatches)).containsExactlyInAnyOrderElementsOf(expected);
        assertThat(counters.get(Counter.READ_FALLBACKS)).isEqualTo(round);
      }
    }
  }
}
