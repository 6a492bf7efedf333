package dev.slipstream.shuffle.read;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assertions.assertDoesNotThrow;

import dev.slipstream.common.conf.Settings;
import dev.slipstream.common.metrics.Counter;
import dev.slipstream.rdma.SimulatedFabric;
import dev.slipstream.rdma.messages.LoopbackEndpoints;
import dev.slipstream.shuffle.LocalSpark;
import dev.slipstream.shuffle.peer.ManyOwners;
import dev.slipstream.shuffle.peer.PeerAccess;
import dev.slipstream.shuffle.store.StoredMapOutput;
import dev.slipstream.shuffle.store.files.ShuffleFiles;
import dev.slipstream.shuffle.transport.Block;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.function.Consumer;
import java.util.stream.IntStream;
import org.apache.spark.SparkConf;
import org.apache.spark.storage.BlockManagerId;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/**
 * The real handshake, store and reader on a simulated fabric. Only the network takes time there, so
 * every figure is a count that repeats exactly.
 */
@Timeout(120)
class ManyOwnersReadTest {
  private static final Duration ROUND_TRIP = Duration.ofNanos(10_000);
  private static final Duration TIMEOUT = Duration.ofSeconds(10);

  private final Cursors cursors = new Cursors();
  private final ShuffleFiles files = LocalSpark.files("none");
  private final SparkConf conf = new SparkConf(false).set(Settings.PEER_TIMEOUT, "10s");
  private final Map<BlockManagerId, PeerAccess> peers = new HashMap<>();
  private ListedBlocks listed = new ListedBlocks();
  private SimulatedFabric fabric;
  private List<BlockManagerId> owners;
  private long startNanos;
  @AutoClose private ManyOwners cluster;

  private void start(int count, double gigabitsPerSecond, int arenaMebibytes) throws IOException {
    fabric = new SimulatedFabric(ROUND_TRIP, gigabitsPerSecond);
    cluster =
        new ManyOwners(
            fabric.device(() -> {}),
            fabric.device(() -> {}),
            conf,
            null,
            arenaMebibytes,
            fabric.clockNanos,
            fabric.peer::set);
    owners = ManyOwners.ids(count);
    peers.putAll(reach(owners));
  }

  /** With folders, since the simulation has no messages for what is not in an arena. */
  private Map<BlockManagerId, PeerAccess> reach(List<BlockManagerId> some) {
    Map<BlockManagerId, PeerAccess> reached = cluster.reach(some);
    reached.replaceAll(
        (id, peer) -> new PeerAccess(peer.arena(), Cursors.DIRS, peer.lifetime(), false, true));
    return reached;
  }

  private void putOneEach(int bytes) {
    owners.forEach(owner -> listed.put(cluster.store, owner, bytes));
  }

  private void writeFiles(Block block) throws IOException {
    try (StoredMapOutput output = cluster.store.acquire(block.output())) {
      output.writeFiles(files);
    }
  }

  private List<Block> read(Consumer<Block> onBegun) throws IOException {
    startNanos = fabric.clockNanos.get();
    return listed.read(cursors.open(peers, this::reach, listed.blocks), onBegun);
  }

  private Duration elapsed() {
    return Duration.ofNanos(fabric.clockNanos.get() - startNanos);
  }

  private void assertAllCameByRdma() {
    assertThat(cursors.counters.get(Counter.READ_VERBS))
        .isGreaterThan(Block.reportedSize(listed.blocks));
    assertThat(cursors.counters.get(Counter.READ_FALLBACKS)).isZero();
  }

  @Test
  void aSmallBlockFromEachOfAThousandTakesFewRoundTrips() throws IOException {
    start(1000, Double.POSITIVE_INFINITY, 64);
    putOneEach(16 << 10);

    read(block -> {});
    long first = elapsed().dividedBy(ROUND_TRIP);
    assertAllCameByRdma();
    read(block -> {});
    long again = elapsed().dividedBy(ROUND_TRIP);

    System.out.printf("1,000 owners: %d round trips, then %d%n", first, again);
    assertThat(first).isLessThanOrEqualTo(30);
    assertThat(again).as("with the directory entries known").isLessThan(first);
  }

  @ParameterizedTest
  @CsvSource({
    "100, 1, 1, 48m, 4, 90",
    "100, 1, 4, 48m, 4, 90",
    "100, 1, 4, 1m, 1, 45",
    "1, 32, 1, 48m, 2, 75"
  })
  void largeBlocksFillTheLinkWithinTheBoundOnBytesInFlight(
      int count, int blocksEach, String cores, String limit, int mebibytes, int leastPercent)
      throws IOException {
    conf.set("spark.reducer.maxSizeInFlight", limit).set("spark.executor.cores", cores);
    start(count, 100, 128);
    IntStream.range(0, blocksEach).forEach(any -> putOneEach(1 << 20));

    read(block -> {});

    double percent = 8.0 * Block.reportedSize(listed.blocks) / elapsed().toNanos();
    System.out.printf("%d owners, %s in flight: %.1f%% of the link%n", count, limit, percent);
    assertAllCameByRdma();
    assertThat(percent).isGreaterThanOrEqualTo(leastPercent);
    assertThat(fabric.mostBytesInFlight()).isLessThanOrEqualTo(mebibytes << 20);
  }

  /** The owner falls silent before its first read, or when its data has been asked for. */
  @ParameterizedTest
  @ValueSource(booleans = {true, false})
  void whileOneIsSilentTheOthersAreRead(boolean fromTheStart) throws IOException {
    start(100, 100, 32);
    putOneEach(256 << 10);
    Block stuck = listed.blocks.get(fromTheStart ? 0 : 50);
    writeFiles(stuck);
    if (fromTheStart) {
      fabric.silent.add(stuck.owner());
    }
    List<Duration> times = new ArrayList<>();

    List<Block> came =
        read(
            block -> {
              fabric.silent.add(stuck.owner());
              times.add(elapsed());
            });

    System.out.printf("99 owners beside a silent one: %d us%n", times.get(98).toNanos() / 1000);
    assertThat(came).endsWith(stuck);
    assertThat(times.get(98)).isLessThan(Duration.ofMillis(4));
    assertThat(times.get(99)).isBetween(TIMEOUT, TIMEOUT.plusMillis(10));
    assertThat(cursors.counters.get(Counter.READ_FALLBACKS)).isOne();
  }

  @Test
  void silentOwnersShareOneDeadline() throws IOException {
    start(20, 100, 8);
    putOneEach(100);
    for (Block block : listed.blocks) {
      writeFiles(block);
    }
    fabric.silent.addAll(owners);

    read(block -> {});

    assertThat(elapsed()).isBetween(TIMEOUT, TIMEOUT.plusMillis(30));
  }

  @Test
  void anOwnerWhoseHandshakeIsNotOverComesLast() throws IOException {
    start(5, 100, 8);
    putOneEach(100);
    peers.remove(owners.get(0));

    assertThat(read(block -> {})).endsWith(listed.blocks.get(0));
    assertAllCameByRdma();
  }

  @Test
  void anOutputThatIsNotInTheArenaIsLookedForOnce() throws IOException {
    start(10, 100, 8);
    putOneEach(100);
    for (Block block : listed.blocks) {
      cluster.store.evict(block.output(), files);
    }

    read(block -> {});
    long reads = fabric.reads();
    read(block -> {});

    assertThat(fabric.reads()).isEqualTo(reads);
    assertThat(cursors.counters.get(Counter.READ_FALLBACKS)).isZero();
  }

  @Test
  void aTaskThatStopsEarlyGivesItsMemoryBack() throws IOException {
    start(20, 100, 32);
    putOneEach(1 << 20);
    read(block -> {});
    read(block -> {});
    Duration undisturbed = elapsed();

    BlockCursor early = cursors.open(peers, this::reach, listed.blocks);
    assertThat(early.nextBlock()).isTrue();
    early.release();

    LoopbackEndpoints.eventually(
        () -> {
          assertDoesNotThrow(() -> read(block -> {}));
          return elapsed().equals(undisturbed);
        });
  }

  private void putAtRandom(Random random) {
    int[] lengths = {0, 4, 100, 5000, 300_000, (1 << 20) - 500, 1_500_000};
    listed = new ListedBlocks();
    for (BlockManagerId owner : owners) {
      for (int map = random.nextInt(2); map < 2; map++) {
        listed.put(cluster.store, owner, 4, lengths[random.nextInt(7)], lengths[random.nextInt(7)]);
      }
    }
  }

  @Test
  void ownersTakeTurnsAndEachKeepsItsOrder() throws IOException {
    start(6, 100, 48);
    Random random = new Random(1);
    int interleaved = 0;
    for (int round = 0; round < 8; round++) {
      putAtRandom(random);

      List<Block> came = read(block -> {});

      assertThat(Block.groupedBy(came, Block::owner))
          .containsExactlyInAnyOrderElementsOf(Block.groupedBy(listed.blocks, Block::owner));
      interleaved +=
          Block.groupedBy(came, Block::owner).stream().flatMap(List::stream).toList().equals(came)
              ? 0
              : 1;
      cluster.store.removeShuffle(came.get(0).output().shuffleId());
    }
    assertThat(interleaved).isPositive();
    assertThat(cursors.counters.get(Counter.READ_FALLBACKS)).isZero();
  }

  @ParameterizedTest
  @ValueSource(ints = {1, 2, 3, 4, 5, 6})
  void anOwnerThatFailsInMidReadCostsOnlyItsOwnBlocks(int seed) throws IOException {
    start(6, 100, 48);
    Random random = new Random(seed);
    putAtRandom(random);
    BlockManagerId victim = owners.get(random.nextInt(owners.size()));
    listed.put(cluster.store, victim, 4_000_000, 100);
    Block begun = listed.blocks.get(listed.blocks.size() - 2);
    writeFiles(begun);

    read(
        block -> {
          if (block.equals(begun) && seed % 2 == 0) {
            fabric.silent.add(victim);
          } else if (block.equals(begun)) {
            cluster.store.remove(begun.output());
          }
        });

    assertThat(cursors.counters.get(Counter.READ_FALLBACKS)).isOne();
    assertThat(cursors.counters.get(Counter.READ_FILES)).isBetween(4_000_100L, 4_010_000L);
  }
}
