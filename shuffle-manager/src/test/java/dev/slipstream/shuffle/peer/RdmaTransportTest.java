package dev.slipstream.shuffle.peer;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.slipstream.common.conf.RdmaSettings;
import dev.slipstream.common.conf.TransportType;
import dev.slipstream.common.memory.MemoryBudget;
import dev.slipstream.common.metrics.Counter;
import dev.slipstream.common.metrics.ExecutorEventBuffer;
import dev.slipstream.natives.SharedMemory;
import dev.slipstream.rdma.ConnectionMode;
import dev.slipstream.rdma.RdmaDevice;
import dev.slipstream.rdma.messages.LoopbackEndpoints;
import dev.slipstream.shuffle.format.MapOutputId;
import dev.slipstream.shuffle.store.MapOutputStore;
import dev.slipstream.shuffle.store.Outputs;
import dev.slipstream.shuffle.store.arena.ArenaLayout;
import dev.slipstream.shuffle.transport.Block;
import dev.slipstream.shuffle.transport.arena.ArenaAccess;
import dev.slipstream.shuffle.transport.arena.ArenaDescriptor;
import dev.slipstream.shuffle.transport.arena.PeerArena;
import dev.slipstream.shuffle.transport.arena.ReadList;
import dev.slipstream.shuffle.transport.rendezvous.LocalBlockProvider;
import dev.slipstream.shuffle.transport.shm.SharedMemoryArenaAccess;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.Random;
import java.util.concurrent.TimeUnit;
import org.apache.spark.SparkConf;
import org.apache.spark.storage.BlockManagerId;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** A handshake and its reads, in one process. A subclass runs the same on a real verbs stack. */
class RdmaTransportTest {
  private static final BlockManagerId READER = TwoExecutors.READER;
  private static final BlockManagerId OWNER = TwoExecutors.OWNER;
  private static final LocalBlockProvider NO_FILES =
      blocks -> {
        throw new NoSuchFileException(blocks.toString());
      };

  private final Random random = new Random(1);
  private MapOutputStore store;
  private ArenaDescriptor offer;
  TwoExecutors two;

  RdmaDevice openDevice() throws IOException {
    return LoopbackEndpoints.overTcp(ConnectionMode.MANAGED);
  }

  @BeforeEach
  void start() throws IOException {
    two = new TwoExecutors(openDevice(), openDevice(), new SparkConf(false), NO_FILES);
    store = two.store;
    offer = two.offer;
  }

  @AfterEach
  void stop() {
    if (two != null) {
      two.close();
    }
  }

  private PeerAccess connect(TransportType transport) {
    return two.negotiator(transport).connect(READER, OWNER, () -> {});
  }

  private long admitted() {
    return TwoExecutors.gauge(two.owner, "rdma.connections");
  }

  private static boolean has(PeerArena arena, MapOutputId id) throws IOException {
    return arena.lookUp(List.of(new Block(OWNER, id, 0, 0, 1))).test(id);
  }

  private ReadList range(long offset, int length) {
    ReadList reads = new ReadList();
    reads.add(offset, length);
    return reads;
  }

  private void assertArenaBytes(byte[] copy, long offset) {
    assertThat(ByteBuffer.wrap(copy)).isEqualTo(store.arena().memory().view(offset, copy.length));
  }

  @Test
  void autoPrefersSharedMemoryAndThenRdma() {
    PeerAccess near = connect(TransportType.AUTO);
    assertThat(near.arena().access().counter()).isEqualTo(Counter.READ_SHM);
    near.close();
    ArenaDescriptor elsewhere =
        new ArenaDescriptor(
            offer.layout(),
            offer.token(),
            new SharedMemory.Location(offer.location().processId(), 0, "elsewhere"),
            offer.rdma());
    two.handshakeServer =
        new HandshakeServer(
            () -> new ExecutorDescriptor("app", "2", List.of("/dir"), true, elsewhere),
            two.owner,
            NO_FILES);
    assertThat(connect(TransportType.AUTO).arena().access().counter())
        .isEqualTo(Counter.valueOf("READ_" + two.reader.transport().name()));
  }

  @Test
  void readsAcrossSegmentsThatWereRegisteredAfterTheMeeting() throws IOException {
    PeerArena arena = two.connect().arena();
    MapOutputId id = new MapOutputId(1, 2);
    Outputs.put(store, id, Outputs.blocks(random, 9 << 20), 2);
    assertThat(has(arena, id)).isTrue();
    assertThat(has(arena, new MapOutputId(1, 3))).isFalse();
    assertArenaBytes(arena.access().read(range(15 << 19, 1 << 20)), 15 << 19);
  }

  @Test
  void moreReadsThanBuffersNeitherMixNorBlock() throws IOException {
    Outputs.put(store, new MapOutputId(1, 2), Outputs.blocks(random, 1 << 20), 1);
    ArenaAccess access = two.connect().arena().access();
    access.start(range(0, 1000)).cancel();
    List<ArenaAccess.PendingRead> pending = new ArrayList<>();
    for (int index = 0; index < 5; index++) {
      pending.add(access.start(range(100_000L * (index + 1), 1 << 20)));
    }
    for (int index = 4; index >= 0; index--) {
      byte[] copy = new byte[1 << 20];
      pending.get(index).finish(copy);
      assertArenaBytes(copy, 100_000L * (index + 1));
    }
  }

  @Test
  void anUnregisteredSegmentIsAnErrorThatSparesTheConnection() throws IOException {
    two.segmentsAllowed.set(0);
    Outputs.put(store, new MapOutputId(1, 2), Outputs.blocks(random, 5 << 20), 1);
    ArenaAccess access = two.connect().arena().access();
    assertThatThrownBy(() -> access.read(range(4 << 20, 10)))
        .hasMessageContaining("could not register segment 1");
    assertThatThrownBy(() -> access.read(range(12 << 20, 10)))
        .hasMessageContaining("outside the arena");
    assertArenaBytes(access.read(range(1 << 20, 10)), 1 << 20);
  }

  @Test
  void onlyTheTokenAdmitsAReader() throws IOException {
    ArenaDescriptor guessed =
        new ArenaDescriptor(offer.layout(), "00".repeat(16), offer.location(), offer.rdma());
    assertThatThrownBy(
            () ->
                two.upload(
                    OWNER,
                    HandshakeServer.helloId(5),
                    HandshakeServer.hello(guessed, "1", new byte[36])))
        .hasMessageContaining("token");
    assertThatThrownBy(() -> two.fetch(OWNER, HandshakeServer.answerId(5)))
        .hasMessageContaining("no reader was accepted");
    assertThatThrownBy(() -> two.upload(OWNER, HandshakeServer.helloId(5), new byte[2000]))
        .hasMessageContaining("at most");
    assertThat(admitted()).isZero();
  }

  @Test
  void reconnectionsDoNotPileUp() throws IOException {
    for (int round = 0; round < 30; round++) {
      two.connect();
    }
    assertThat(admitted()).isEqualTo(1);
  }

  @Test
  void aReaderIsKeptWhileItReadsAndDroppedWhenItFallsSilent() throws Exception {
    long step = RdmaSettings.from(new SparkConf(false)).idleTimeout().toNanos() * 3 / 4;
    ArenaAccess access = two.connect().arena().access();
    two.answers.drainPermits();
    for (int round = 0; round < 5; round++) {
      two.clockNanos.addAndGet(step);
      two.owner.sweep();
      assertThat(access.isObsolete()).isFalse();
      assertArenaBytes(access.read(range(0, 16)), 0);
      assertThat(two.answers.tryAcquire(LoopbackEndpoints.PATIENCE.toSeconds(), TimeUnit.SECONDS))
          .isTrue();
    }
    two.clockNanos.addAndGet(2 * step);
    two.owner.sweep();
    assertThat(access.isObsolete()).isTrue();
    assertThat(admitted()).isEqualTo(1);
    two.clockNanos.addAndGet(step);
    two.owner.sweep();
    assertThat(admitted()).isZero();
  }

  @Test
  void theBuffersCountAgainstTheBudgetUntilTheyAreFreed() {
    assertThat(two.budget.usedBytes(MemoryBudget.Use.RDMA)).isBetween(32L << 20, 34L << 20);
    stop();
    assertThat(two.budget.usedBytes(MemoryBudget.Use.RDMA)).isZero();
  }

  @Test
  void memoryWithAnotherTokenIsNotRead() {
    store.arena().memory().view(ArenaLayout.TOKEN_OFFSET, 8).putLong(0);
    assertThat(connect(TransportType.AUTO).arena()).isNull();
  }

  @Test
  void aPeersArenaAddsNothingToOurAddressSpace() throws IOException {
    Outputs.put(store, new MapOutputId(1, 2), Outputs.blocks(random, 2 << 20), 1);
    try (ArenaAccess access = SharedMemoryArenaAccess.open(offer)) {
      assertArenaBytes(access.read(range(0, 2 << 20)), 0);
      assertThat(Files.readString(Path.of("/proc/self/maps")))
          .as("only the owner's mapping")
          .containsOnlyOnce(offer.location().name());
    }
  }

  @Test
  void aDeadOwnersMemoryIsLetGo() throws IOException {
    try (PeerTable peers =
        new PeerTable(
            new TransportNegotiator(
                "app",
                two,
                TransportType.SHM,
                new ShuffleFileAccess(true, false),
                null,
                Optional.empty(),
                new ExecutorEventBuffer()),
            PeerAccess.UNKNOWN,
            LoopbackEndpoints.PATIENCE)) {
      ArenaAccess access =
          peers.reach(READER, List.of(OWNER), () -> {}).get(OWNER).arena().access();
      peers.sweep();
      assertArenaBytes(access.read(range(0, 16)), 0);
      two.owner.close();
      store.close();
      peers.sweep();
      assertThatThrownBy(() -> access.read(range(0, 16))).hasMessageContaining("no longer open");
    }
  }

  @ParameterizedTest
  @ValueSource(booleans = {true, false})
  void readsSegmentsThatWereGivenBackAndCommittedAgain(boolean byRdma) throws IOException {
    PeerArena arena = (byRdma ? two.connect() : connect(TransportType.SHM)).arena();
    for (int shuffle = 0; shuffle < 3; shuffle++) {
      MapOutputId id = new MapOutputId(shuffle, 2);
      Outputs.put(store, id, Outputs.blocks(random, 9 << 20), 1);
      assertThat(has(arena, id)).isTrue();
      assertArenaBytes(arena.access().read(range((8 << 20) - 500, 1000)), (8 << 20) - 500);
      store.removeShuffle(shuffle);
      store.arena().shrink();
      assertThat(store.arena().committedBytes()).isEqualTo(4 << 20);
    }
    arena.access().close();
  }
}
