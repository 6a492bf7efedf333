package dev.slipstream.rdma;

import static org.assertj.core.api.Assertions.assertThat;

import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.OptionalInt;
import java.util.Random;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.LinkedBlockingQueue;
import org.junit.jupiter.api.Test;

/** Reads, writes and messages. */
interface TransferContract extends Contract {
  @Test
  default void readsAndWritesAgreeWithAModelOfBothMemories() throws Exception {
    int size = 1 << 16;
    RdmaEndpoint near = devices().connect(DevicePair.SMALL.withPieces(3)).near();
    DevicePair.Log log = new DevicePair.Log(near);
    BufferPool.PooledBuffer theirs =
        devices().filled(devices().far, size, MemoryRegion.Access.REMOTE_WRITE);
    BufferPool.PooledBuffer ours =
        devices().filled(devices().near, size, MemoryRegion.Access.LOCAL_WRITE);
    byte[] theirModel = DevicePair.bytes(theirs);
    byte[] ourModel = DevicePair.bytes(ours);
    Random random = new Random(2);
    WorkRequest request = new WorkRequest();
    for (int step = 0; step < 40; step++) {
      boolean reads = random.nextBoolean();
      int remote = random.nextInt(size / 4);
      request =
          reads ? request.read(theirs.remote(), remote) : request.write(theirs.remote(), remote);
      // No pieces at all is a request too.
      for (int piece = random.nextInt(4); piece > 0; piece--) {
        int length = random.nextInt(1 << random.nextInt(14));
        int local = piece * size / 4 + random.nextInt(size / 8);
        request.local(ours, local, length);
        System.arraycopy(
            reads ? theirModel : ourModel,
            reads ? remote : local,
            reads ? ourModel : theirModel,
            reads ? local : remote,
            length);
        remote += length;
      }
      near.post(request.tag(step));
      assertThat(log.next())
          .isEqualTo(DevicePair.Heard.success(request.kind(), step, (int) request.length()));
    }
    assertThat(DevicePair.bytes(ours)).isEqualTo(ourModel);
    assertThat(DevicePair.bytes(theirs)).isEqualTo(theirModel);
  }

  @Test
  default void aMessageIsGatheredAndScatteredAndCarriesItsImmediate() throws Exception {
    DevicePair.Pair pair = devices().connect(DevicePair.SMALL.withPieces(2));
    DevicePair.Log sender = new DevicePair.Log(pair.near());
    DevicePair.Log receiver = new DevicePair.Log(pair.far());
    BufferPool.PooledBuffer from =
        devices().filled(devices().near, 9000, MemoryRegion.Access.LOCAL_WRITE);
    BufferPool.PooledBuffer into =
        devices().blank(devices().far, 9000, MemoryRegion.Access.LOCAL_WRITE);
    pair.far().post(new WorkRequest().receive().local(into, 0, 10).local(into, 100, 8900).tag(-5));
    pair.near()
        .post(new WorkRequest().send(0xfedcba98).local(from, 8000, 10).local(from, 0, 7990).tag(7));

    assertThat(sender.next()).isEqualTo(DevicePair.Heard.success(Completion.Kind.SEND, 7, 8000));
    assertThat(receiver.next())
        .isEqualTo(
            new DevicePair.Heard(
                Completion.Kind.RECEIVE,
                -5,
                Completion.Status.SUCCESS,
                8000,
                OptionalInt.of(0xfedcba98),
                0));
    assertThat(DevicePair.bytes(into, 0, 10)).isEqualTo(DevicePair.bytes(from, 8000, 10));
    assertThat(DevicePair.bytes(into, 10, 90)).containsOnly(0);
    assertThat(DevicePair.bytes(into, 100, 7990)).isEqualTo(DevicePair.bytes(from, 0, 7990));
  }

  @Test
  default void inlineDataIsCopiedByThePost() throws Exception {
    int most = devices().near.attributes().limits().inlineBytes();
    DevicePair.Pair pair = devices().connect(DevicePair.SMALL.withInlineBytes(most));
    DevicePair.Log receiver = new DevicePair.Log(pair.far());
    BufferPool.PooledBuffer into =
        devices().blank(devices().far, 2 * most, MemoryRegion.Access.REMOTE_WRITE);
    pair.far().post(new WorkRequest().receive().local(into, 0, most));
    byte[] data = new byte[most];
    Arrays.fill(data, (byte) 1);
    pair.near().post(new WorkRequest().write(into.remote(), most).inline(data, most));
    Arrays.fill(data, (byte) 2);
    long ticket = pair.near().post(new WorkRequest().send().inline(data, most).fenced());
    Arrays.fill(data, (byte) 3);

    pair.near().await(ticket, DevicePair.PATIENCE);
    assertThat(receiver.next().length()).isEqualTo(most).isPositive();
    assertThat(DevicePair.bytes(into, 0, most)).containsOnly(2);
    assertThat(DevicePair.bytes(into, most, most)).containsOnly(1);
  }

  @Test
  default void anEmptyReadOrWriteCompletes() throws Exception {
    RdmaEndpoint near = devices().connect(DevicePair.SMALL).near();
    DevicePair.Log log = new DevicePair.Log(near);
    RemoteRegion remote =
        devices().blank(devices().far, 8, MemoryRegion.Access.REMOTE_WRITE).remote();
    near.post(new WorkRequest().read(remote, 0).tag(1));
    near.post(new WorkRequest().write(remote, 0).tag(2));
    assertThat(log.next()).isEqualTo(DevicePair.Heard.success(Completion.Kind.READ, 1, 0));
    assertThat(log.next()).isEqualTo(DevicePair.Heard.success(Completion.Kind.WRITE, 2, 0));
  }

  @Test
  default void anEmptyMessageWaitsForItsReceive() throws Exception {
    DevicePair.Pair pair = devices().connect(DevicePair.SMALL);
    DevicePair.Log receiver = new DevicePair.Log(pair.near());
    pair.far().post(new WorkRequest().send());
    Thread.sleep(50);
    pair.near().post(new WorkRequest().receive().tag(3));
    assertThat(receiver.next()).isEqualTo(DevicePair.Heard.success(Completion.Kind.RECEIVE, 3, 0));
  }

  @Test
  default void handlersPlayPingPongInOrderOnReceivesPostedBeforeConnecting() throws Exception {
    int rounds = 50;
    RdmaEndpoint near = devices().endpoint(devices().near, DevicePair.SMALL);
    RdmaEndpoint far = devices().endpoint(devices().far, DevicePair.SMALL);
    BlockingQueue<Integer> seen = new LinkedBlockingQueue<>();
    for (RdmaEndpoint endpoint : List.of(near, far)) {
      WorkRequest request = new WorkRequest();
      endpoint.post(request.receive());
      endpoint.on(
          Completion.Kind.RECEIVE,
          message -> {
            seen.add(message.immediate());
            endpoint.post(request.receive());
            if (message.immediate() < rounds) {
              endpoint.post(request.send(message.immediate() + 1));
            }
          });
    }
    near.connect(far.accept(near.offer()), DevicePair.PATIENCE);
    near.post(new WorkRequest().send(0));
    for (int expected = 0; expected <= rounds; expected++) {
      assertThat(DevicePair.take(seen)).isEqualTo(expected);
    }
  }

  @Test
  default void messagesKeepTheirOrderAndTheirEndpoint() throws Exception {
    // More than one poll can take.
    int count = 70;
    List<DevicePair.Pair> pairs = new ArrayList<>();
    List<DevicePair.Log> logs = new ArrayList<>();
    for (int index = 0; index < 3; index++) {
      DevicePair.Pair pair = devices().connect(EndpointOptions.depths(count, count));
      pairs.add(pair);
      logs.add(new DevicePair.Log(pair.far()));
      for (int message = 0; message < count; message++) {
        pair.far().post(new WorkRequest().receive().tag(message));
      }
    }
    for (int message = 0; message < 3 * count; message++) {
      pairs.get(2 - message % 3).near().post(new WorkRequest().send(message).unsignalled());
    }
    for (int message = 0; message < 3 * count; message++) {
      DevicePair.Heard heard = logs.get(2 - message % 3).next();
      assertThat(heard.immediate()).hasValue(message);
      assertThat(heard.tag()).isEqualTo(message / 3);
    }
  }

  @Test
  default void unsignalledRequestsAreSilentAndDoNotClogTheQueue() throws Exception {
    RdmaEndpoint near = devices().connect(DevicePair.SMALL).near();
    DevicePair.Log log = new DevicePair.Log(near);
    BufferPool.PooledBuffer source = devices().source(50);
    BufferPool.PooledBuffer landing = devices().landing(50);
    for (int index = 0; index < 50; index++) {
      WorkRequest read =
          new WorkRequest().read(source.remote(), index).local(landing, index, 1).tag(index);
      WorkRequest request = index < 49 ? read.unsignalled() : read;
      WaitingContract.eventually(() -> posts(near, request));
    }
    assertThat(log.next().tag()).isEqualTo(49);
    assertThat(DevicePair.bytes(landing)).isEqualTo(DevicePair.bytes(source));
  }

  private static boolean posts(RdmaEndpoint endpoint, WorkRequest request) throws RdmaException {
    try {
      return endpoint.post(request) > 0;
    } catch (QueueFullException e) {
      return false;
    }
  }

  @Test
  default void aFencedRequestSeesWhatTheReadBeforeItBrought() throws Exception {
    int size = 1 << 18;
    RdmaEndpoint near =
        devices()
            .endpoint(
                devices().near, DevicePair.SMALL.withWaiting(EndpointOptions.Waiting.POLLING));
    devices().connect(near, devices().endpoint(devices().far, DevicePair.SMALL));
    BufferPool.PooledBuffer source = devices().source(size);
    BufferPool.PooledBuffer landing = devices().landing(size);
    BufferPool.PooledBuffer echo =
        devices().blank(devices().far, 1000, MemoryRegion.Access.REMOTE_WRITE);
    near.post(DevicePair.readAll(source.remote(), landing).unsignalled());
    DevicePair.run(
        near, new WorkRequest().write(echo.remote(), 0).local(landing, size - 1000, 1000).fenced());
    assertThat(DevicePair.bytes(echo)).isEqualTo(DevicePair.bytes(source, size - 1000, 1000));
  }

  @Test
  default void aBatchIsSplitAtTheLargestTransfer() throws Exception {
    // Soft-RoCE's is 8 MiB. Others have none that a test could reach.
    int largest = devices().near.attributes().limits().transferBytes();
    int size = (largest <= 8 << 20 ? largest : 1 << 20) + 4096;
    RdmaEndpoint near = devices().connect(DevicePair.SMALL).near();
    BufferPool.PooledBuffer source = devices().source(size);
    BufferPool.PooledBuffer landing = devices().landing(size);
    ReadBatch batch = new ReadBatch(landing);
    assertThat(near.start(batch, DevicePair.PATIENCE).poll(Duration.ZERO)).isTrue();
    for (int length : new int[] {0, size, 0}) {
      batch.add(
          new ReadBatch.Read(source.remote().address(), source.remote().key(), length, false));
    }
    near.start(batch, DevicePair.PATIENCE).await();
    assertThat(landing.bytes().mismatch(source.bytes())).isEqualTo(-1);
  }

  @Test
  default void threadsShareAnEndpointWithMoreReadsThanItsDepth() throws Exception {
    int reads = 60;
    RdmaEndpoint near = devices().connect(DevicePair.SMALL).near();
    DevicePair.Log log = new DevicePair.Log(near);
    BufferPool.PooledBuffer source = devices().source(30_000);
    RemoteRegion remote = source.remote();
    List<Callable<Boolean>> threads = new ArrayList<>();
    for (int thread = 0; thread < 3; thread++) {
      int from = thread * 7001;
      BufferPool.PooledBuffer landing = devices().landing(100 * reads);
      ReadBatch batch = new ReadBatch(landing);
      for (int index = 0; index < reads; index++) {
        batch.add(
            new ReadBatch.Read(
                remote.address() + from + index * 100L, remote.key(), 100, index % 7 == 0));
      }
      threads.add(
          () -> {
            near.start(batch, DevicePair.PATIENCE).await();
            return Arrays.equals(
                DevicePair.bytes(landing), DevicePair.bytes(source, from, 100 * reads));
          });
    }
    ExecutorService pool = Executors.newCachedThreadPool();
    for (Future<Boolean> equal : pool.invokeAll(threads)) {
      assertThat(equal.get()).isTrue();
    }
    pool.shutdown();
    assertThat(log.completions).isEmpty();
  }
}
