package dev.slipstream.shuffle.peer;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import dev.slipstream.common.conf.RdmaSettings;
import dev.slipstream.common.conf.Settings;
import dev.slipstream.common.memory.MemoryBudget;
import dev.slipstream.common.metrics.ExecutorEventBuffer;
import dev.slipstream.rdma.ConnectionMode;
import dev.slipstream.rdma.RdmaDevice;
import dev.slipstream.rdma.messages.LoopbackEndpoints;
import dev.slipstream.shuffle.format.BlockRange;
import dev.slipstream.shuffle.format.ChunkedInputStream;
import dev.slipstream.shuffle.format.MapOutputId;
import dev.slipstream.shuffle.transport.OwnerRequests;
import dev.slipstream.shuffle.transport.arena.ArenaAccess;
import dev.slipstream.shuffle.transport.rendezvous.FileTransferMessage;
import dev.slipstream.shuffle.transport.rendezvous.FileTransferServer;
import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.apache.spark.SparkConf;
import org.apache.spark.network.buffer.ManagedBuffer;
import org.apache.spark.network.buffer.NioManagedBuffer;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

/** Blocks by messages, and connections in numbers. Subclasses run the same on other devices. */
class FileTransferClientTest {
  /** A block has as many bytes as its map's id. These two fail. */
  private static final long MISSING = 1;

  private static final long STUCK = 2;

  private final AtomicInteger openBlocks = new AtomicInteger();
  private final CompletableFuture<Void> unstuck = new CompletableFuture<>();
  private TwoExecutors two;

  RdmaDevice openDevice() throws IOException {
    return LoopbackEndpoints.overTcp(ConnectionMode.MANAGED);
  }

  private void start(String... settings) throws IOException {
    SparkConf conf = new SparkConf(false);
    for (int index = 0; index < settings.length; index += 2) {
      conf.set(settings[index], settings[index + 1]);
    }
    two = new TwoExecutors(openDevice(), openDevice(), conf, this::serve);
  }

  @AfterEach
  void stop() {
    unstuck.complete(null);
    if (two != null) {
      two.close();
    }
  }

  private static byte[] bytesOf(long size) {
    byte[] bytes = new byte[(int) size];
    new Random(size).nextBytes(bytes);
    return bytes;
  }

  private ManagedBuffer serve(BlockRange range) throws IOException {
    long size = range.output().mapId();
    if (size == MISSING) {
      throw new NoSuchFileException("shuffle_0_1_0.index");
    }
    if (size == STUCK) {
      unstuck.join();
    }
    openBlocks.incrementAndGet();
    return new NioManagedBuffer(ByteBuffer.wrap(bytesOf(size))) {
      @Override
      public ManagedBuffer release() {
        openBlocks.decrementAndGet();
        return this;
      }
    };
  }

  /** Asks at once. */
  private static InputStream open(PeerAccess owner, long... sizes) throws IOException {
    OwnerRequests.OwnerRequest request =
        owner
            .files()
            .request(
                LongStream.of(sizes)
                    .mapToObj(size -> new BlockRange(new MapOutputId(0, size), 0, 1))
                    .toList(),
                FileTransferMessage.MAX_SLICE_BYTES,
                org.apache.spark.TaskContext$.MODULE$.empty());
    request.tryStart();
    return new ChunkedInputStream() {
      @Override
      protected ByteBuffer nextChunk() throws IOException {
        return request.hasMore() ? request.take() : null;
      }
    };
  }

  private static void assertBrings(InputStream stream, long... sizes) throws IOException {
    for (long size : sizes) {

      byte[] read = new byte[(int) size];
      assertThat(stream.readNBytes(read, 0, read.length)).isEqualTo(size);

      assertThat(ByteBuffer.wrap(read)).isEqualTo(ByteBuffer.wrap(bytesOf(size)));
    }
    assertThat(stream.read()).isNegative();
  }

  @Test
  void blocksThatEndAnywhereNearTheEndOfASliceArriveWhole() throws IOException {
    start();
    PeerAccess owner = two.connect();
    int fillsASlice = FileTransferMessage.MAX_BYTES - FileTransferMessage.HEADER_BYTES;
    long[] sizes = LongStream.of(-31, -30, -1, 0, 1).map(more -> fillsASlice + more).toArray();
    List<InputStream> streams = new ArrayList<>();
    for (long size : sizes) {
      streams.add(open(owner, size, 30, 70_000));
    }
    for (int index = sizes.length - 1; index >= 0; index--) {
      assertBrings(streams.get(index), sizes[index], 30, 70_000);
    }
    assertThat(TwoExecutors.gauge(two.reader, "rdma.rendezvousMessages")).isZero();
    // The owner counts a message after it has sent it.
    LoopbackEndpoints.eventually(
        () -> TwoExecutors.gauge(two.owner, "rdma.rendezvousMessages") == 10);
    assertThat(openBlocks).hasValue(0);
  }

  @Test
  void theFirstSliceHasNoMoreThanWasAskedFor() throws IOException {
    start();
    var ranges = List.of(new BlockRange(new MapOutputId(0, 100_000), 0, 1));
    var request =
        two.connect().files().request(ranges, 5000, org.apache.spark.TaskContext$.MODULE$.empty());
    request.tryStart();

    assertThat(request.take().remaining()).isEqualTo(5000);
    assertThat(request.take().remaining()).isEqualTo(95_000);
    assertThat(request.hasMore()).isFalse();
  }

  @Test
  void aRefusalGivesTheOwnersReasonAndSparesTheConnection() throws IOException {
    start();
    PeerAccess owner = two.connect();
    assertThatThrownBy(open(owner, 30, MISSING)::read).hasMessageContaining("0_1_0.index");
    assertBrings(open(owner, 30), 30);
    assertThat(openBlocks).hasValue(0);
  }

  @Test
  void theOwnerKeepsNothingOfAnUnfinishedStreamOrALostConnection() throws IOException {
    start();
    PeerAccess owner = two.connect();
    assertThat(open(owner, 2 << 20).read()).isNotNegative();
    assertBrings(open(owner, 30), 30);
    assertThat(openBlocks).hasValue(0);
    two.dropReaders();

    LoopbackEndpoints.eventually(
        () -> TwoExecutors.gauge(two.owner, "rdma.freePoolBytes") == 8 << 20);
  }

  @Test
  void aSilentOwnerCostsOneDeadlineAndThenAllTasksUseTcp() throws IOException {
    start(Settings.PEER_TIMEOUT, "3s");
    TransportNegotiator negotiator = two.negotiator(two.reader.transport());
    try (PeerTable peers =
        new PeerTable(
            negotiator,
            new ExecutorEventBuffer(),
            PeerAccess.UNKNOWN,
            LoopbackEndpoints.PATIENCE,
            two.clockNanos::get)) {
      Supplier<PeerAccess> reach =
          () ->
              peers
                  .reach(TwoExecutors.READER, List.of(TwoExecutors.OWNER), () -> {})
                  .get(TwoExecutors.OWNER);
      InputStream first = open(reach.get(), STUCK);
      InputStream second = open(reach.get(), 30);
      assertThatThrownBy(first::read).hasMessage("the owner sent nothing in 3000 ms");
      assertThatThrownBy(second::read).hasCauseInstanceOf(ExecutionException.class);
      assertThat(reach.get().arena()).isNull();

      unstuck.complete(null);
      two.clockNanos.addAndGet(TimeUnit.SECONDS.toNanos(1));
      LoopbackEndpoints.eventually(() -> reach.get().files() != null);
      assertBrings(open(reach.get(), 30), 30);
    }
  }

  @Test
  void aRequestWithoutTheTokenEndsItsConnection() throws IOException {
    start();
    FileTransferServer feed =
        new FileTransferServer(this::serve, two.offer.tokenBytes(), Runnable::run);
    BlockRange range = new BlockRange(new MapOutputId(0, 30), 0, 1);
    ByteBuffer request =
        new FileTransferMessage.Request(1, ByteBuffer.allocate(16), 0, 100, List.of(range))
            .encode();
    assertThatThrownBy(() -> feed.onMessage(null, request)).hasMessageContaining("token");
  }

  @Test
  void oneFailureFindsAllConnectionsThatAreDead() throws IOException {
    start(Settings.PEER_TIMEOUT, "3s");
    List<PeerAccess> owners = Stream.of("a", "b", "c").map(two::meetAs).toList();
    two.owner.close();
    ArenaAccess first = owners.get(0).arena().access();
    assertThatThrownBy(() -> first.prove(two.offer.tokenBytes())).isInstanceOf(IOException.class);
    LoopbackEndpoints.eventually(
        () -> owners.stream().allMatch(owner -> owner.arena().access().hasFailed()));
  }

  @Test
  void pastTheLimitAPeerIsReadByTcpUntilThereIsRoom() throws IOException {
    start(RdmaSettings.MAX_PEERS, "2");
    PeerAccess first = two.meetAs("a");
    assertThat(two.meetAs("b").arena()).isNotNull();
    assertThat(two.meetAs("c").arena()).isNull();
    first.close();
    assertThat(two.meetAs("a").arena()).isNotNull();
    assertThat(TwoExecutors.gauge(two.owner, "rdma.connections")).isEqualTo(2);
  }

  /** The reader stands for one that reads all others, and the owner for one that all read. */
  @Test
  void oneOfAThousandExecutors() throws IOException {
    assumeTrue("true".equals(System.getenv("SLIPSTREAM_FULL_TESTS")), "it needs bin/test --full");
    start();
    long registered = two.budget.usedBytes(MemoryBudget.Use.RDMA);
    long resident = residentKibibytes();
    List<PeerAccess> owners =
        IntStream.range(0, 999)
            .mapToObj(id -> two.meetAs("r" + id))
            .filter(owner -> owner.arena() != null)
            .toList();
    assertThat(owners).hasSize(999);
    for (PeerAccess owner : owners) {
      assertBrings(open(owner, 2000), 2000);
    }
    assertThat(TwoExecutors.gauge(two.reader, "rdma.connections")).isEqualTo(owners.size());
    assertThat(TwoExecutors.gauge(two.owner, "rdma.connections")).isEqualTo(owners.size());
    assertThat(two.answers.availablePermits()).isEqualTo(999 + owners.size());
    registered = two.budget.usedBytes(MemoryBudget.Use.RDMA) - registered;
    assertThat(registered).isLessThan(18 << 20);
    System.gc();
    System.out.printf(
        "%d peers, %s: %d KiB more are registered and %d KiB more are resident%n",
        owners.size(), two.reader.kind(), registered >> 10, residentKibibytes() - resident);
  }

  private static long residentKibibytes() throws IOException {
    String status = Files.readString(Path.of("/proc/self/status"));
    return Long.parseLong(status.replaceFirst("(?s).*VmRSS:\\s*(\\d+).*", "$1"));
  }
}
