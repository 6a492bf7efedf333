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
import dev.slipstream.shuffle.store.files.ShuffleFileWriter;
import dev.slipstream.shuffle.transport.Block;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.Stream;
import org.apache.spark.SparkConf;
import org.apache.spark.network.buffer.ManagedBuffer;
import org.apache.spark.network.buffer.NioManagedBuffer;
import org.junit.jupiter.api.Test;
import scala.Option;

/** Reads files by messages through the router and the cursor, while the owner fails. */
class RendezvousReadTest {
  private final Random random = new Random(1);
  private final Cursors cursors = new Cursors();
  private final ExecutorCounters counters = cursors.counters;
  private final ShuffleFileWriter files = LocalSpark.files("none");
  private final List<Block> listed = new ArrayList<>();

  /** How many bytes the owner's disk gives before it fails once. */
  private final AtomicLong goodBytes = new AtomicLong(Long.MAX_VALUE);

  private ManagedBuffer serve(BlockRange range) throws IOException {
    ByteBuffer bytes = LocalSpark.FILES.locate(range, Option.empty()).nioByteBuffer();
    int size = bytes.remaining();
    long good = goodBytes.getAndAdd(-size);
    return new NioManagedBuffer(good >= 0 && good < size ? bytes.limit((int) good) : bytes) {
      @Override
      public long size() {
        return size;
      }
    };
  }

  private List<ByteBuffer> writeFiles(MapOutputStore store) throws IOException {
    List<ByteBuffer> expected = new ArrayList<>();
    int shuffleId = LocalSpark.newId().shuffleId();
    for (int map = 0; map < 3; map++) {
      byte[][] blocks = Outputs.blocks(random, 700_000, 0, 1 + random.nextInt(900_000), 5);
      MapOutputId id = new MapOutputId(shuffleId, map);
      assertThat(Outputs.put(store, id, blocks, 1)).isTrue();
      store.evict(id, files);
      listed.addAll(Cursors.listed(id, blocks));
      Stream.of(blocks)
          .filter(block -> block.length > 0)
          .map(ByteBuffer::wrap)
          .forEach(expected::add);
    }
    return expected;
  }

  private List<ByteBuffer> readAll(PeerAccess owner) throws IOException {
    return Cursors.readAll(cursors.open(owner, listed));
  }

  @Test
  void sparksFetchTakesUpWhereTheOwnerFailed() throws IOException {
    try (TwoExecutors two =
        new TwoExecutors(
            LoopbackEndpoints.overTcp(ConnectionMode.MANAGED),
            LoopbackEndpoints.overTcp(ConnectionMode.MANAGED),
            new SparkConf(false),
            this::serve)) {
      PeerAccess owner = two.connect();
      List<ByteBuffer> expected = writeFiles(two.store);
      int bytes = expected.stream().mapToInt(ByteBuffer::remaining).sum();
      assertThat(readAll(owner)).isEqualTo(expected);
      assertThat(counters.get(Counter.READ_RENDEZVOUS)).isBetween((long) bytes, bytes + 3000L);
      assertThat(counters.get(Counter.READ_TCP)).isZero();

      for (int round = 1; round <= 20; round++) {
        goodBytes.set(random.nextInt(bytes));
        assertThat(readAll(owner)).containsExactlyInAnyOrderElementsOf(expected);
        assertThat(counters.get(Counter.READ_FALLBACKS)).isEqualTo(round);
      }
    }
  }
}
