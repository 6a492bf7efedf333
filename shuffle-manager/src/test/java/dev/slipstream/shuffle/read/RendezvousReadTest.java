package dev.slipstream.shuffle.read;

import static org.assertj.core.api.Assertions.assertThat;

import dev.slipstream.common.metrics.Counter;
import dev.slipstream.common.metrics.ExecutorCounters;
import dev.slipstream.rdma.ConnectionMode;
import dev.slipstream.rdma.messages.LoopbackEndpoints;
import dev.slipstream.shuffle.LocalSpark;
import dev.slipstream.shuffle.format.BlockRange;
import dev.slipstream.shuffle.format.MapOutputId;
import dev.slipstream.shuffle.peer.ManyOwners;
import dev.slipstream.shuffle.peer.PeerAccess;
import dev.slipstream.shuffle.peer.TwoExecutors;
import dev.slipstream.shuffle.store.MapOutputStore;
import dev.slipstream.shuffle.store.Outputs;
import dev.slipstream.shuffle.store.files.ShuffleFiles;
import dev.slipstream.shuffle.transport.Block;
import dev.slipstream.shuffle.transport.rendezvous.LocalBlockProvider;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.Stream;
import org.apache.spark.SparkConf;
import org.apache.spark.network.buffer.ManagedBuffer;
import org.apache.spark.storage.BlockManagerId;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

/** Reads files by messages through the router and the cursor, while the owner fails. */
class RendezvousReadTest {
  private final Random random = new Random(1);
  private final Cursors cursors = new Cursors();
  private final ExecutorCounters counters = cursors.counters;
  private final ShuffleFiles files = LocalSpark.files("none");
  private final List<Block> listed = new ArrayList<>();

  /** How often the owner opens a file before its disk fails once. */
  private final AtomicLong goodOpens = new AtomicLong(Long.MAX_VALUE);

  private ManagedBuffer serve(BlockRange range) throws IOException {
    if (goodOpens.getAndDecrement() == 0) {
      throw new IOException("Input/output error");
    }
    return files.locate(range, List.of());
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
  @Timeout(120)
  void allOwnersAreAskedAtOnceAndAStuckOneHoldsUpNoOther() throws IOException {
    List<BlockManagerId> owners = ManyOwners.ids(50);
    ListedBlocks stored = new ListedBlocks();
    CompletableFuture<Void> allAsked = new CompletableFuture<>();
    CompletableFuture<Void> othersRead = new CompletableFuture<>();
    LocalBlockProvider gated =
        range -> {
          (range.output().mapId() == 0 ? othersRead : allAsked).join();
          return serve(range);
        };
    try (ManyOwners cluster =
        new ManyOwners(
            LoopbackEndpoints.overTcp(ConnectionMode.MANAGED),
            LoopbackEndpoints.overTcp(ConnectionMode.MANAGED),
            new SparkConf(false),
            gated,
            4,
            new AtomicLong(),
            owner -> {})) {
      for (BlockManagerId owner : owners) {
        cluster.store.evict(stored.put(cluster.store, owner, 16 << 10), files);
      }
      var watcher =
          CompletableFuture.runAsync(
                  () -> LoopbackEndpoints.eventually(() -> cluster.requestsSent() == owners.size()))
              .whenComplete((done, failure) -> allAsked.complete(null));
      AtomicLong begun = new AtomicLong();

      List<Block> came =
          stored.read(
              cursors.open(cluster.reach(owners), null, stored.blocks),
              block -> {
                if (begun.incrementAndGet() == owners.size() - 1) {
                  othersRead.complete(null);
                }
              });

      watcher.join();
      assertThat(came).endsWith(stored.blocks.get(0));
      assertThat(counters.get(Counter.READ_RENDEZVOUS)).isGreaterThan(50 * (16 << 10));
      assertThat(counters.get(Counter.READ_FALLBACKS)).isZero();
    }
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

      long opens = Long.MAX_VALUE - goodOpens.get();
      assertThat(opens).as("blocks take several slices").isGreaterThan(5);
      for (int round = 1; round <= opens; round++) {
        goodOpens.set(round - 1);
        assertThat(readAll(owner)).containsExactlyInAnyOrderElementsOf(expected);
        // The owner answers in order, so after this no abandoned request can take the next failure.
        assertThat(readAll(owner)).isEqualTo(expected);
        assertThat(counters.get(Counter.READ_FALLBACKS)).isEqualTo(round);
      }
    }
  }
}
