package dev.slipstream.rdma;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import dev.slipstream.rdma.engine.EventLoop;
import dev.slipstream.rdma.engine.NativeDevice;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import org.assertj.core.api.ThrowableAssert.ThrowingCallable;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Dead peers, and things that are closed while in use. */
interface FailureContract extends Contract {
  @Test
  default void aFailureEndsEveryOpenRequestThenIsReportedAndKept() throws Exception {
    RdmaEndpoint near = devices().connect(DevicePair.SMALL).near();
    DevicePair.Log log = new DevicePair.Log(near);
    RemoteRegion source = devices().source(8).remote();
    RemoteRegion wrongKey = new RemoteRegion(source.address(), source.key() ^ 0x55, 8);
    near.post(new WorkRequest().receive().tag(2));
    near.post(new WorkRequest().receive().tag(3));
    near.post(DevicePair.readAll(wrongKey, devices().landing(8)).tag(1).unsignalled());

    String cause = String.valueOf(log.failure().getMessage());
    assertThat(log.completions).extracting(DevicePair.Heard::tag).containsExactly(1L, 2L, 3L);
    assertThat(log.completions)
        .allMatch(heard -> heard.status() != Completion.Status.SUCCESS && heard.length() == 0);
    StateContract.assertWrongState(RdmaEndpoint.State.ERROR, cause, near::poll);
    assertThat(log.failures).isEmpty();
  }

  @Test
  default void aMessageLongerThanItsReceiveFailsTheReceiver() throws Exception {
    DevicePair.Pair pair = devices().connect(DevicePair.SMALL);
    DevicePair.Log receiver = new DevicePair.Log(pair.far());
    BufferPool.PooledBuffer into =
        devices().blank(devices().far, 200, MemoryRegion.Access.LOCAL_WRITE);
    pair.far().post(new WorkRequest().receive().local(into, 0, 100));
    pair.near()
        .post(
            new WorkRequest()
                .send()
                .local(
                    devices().filled(devices().near, 200, MemoryRegion.Access.LOCAL_WRITE),
                    0,
                    200));
    assertThat(receiver.next().status()).isNotEqualTo(Completion.Status.SUCCESS);
    assertThat(pair.far().state()).isEqualTo(RdmaEndpoint.State.ERROR);
    assertThat(DevicePair.bytes(into, 100, 100)).containsOnly(0);
  }

  @Test
  default void aDeadPeerIsAnExceptionAndNoHang() throws Exception {
    RdmaDevice doomed = devices().readOnlyDevice();
    RdmaEndpoint near = devices().connectTo(doomed).near();
    WorkRequest read =
        DevicePair.readAll(
            devices().filled(doomed, 8, MemoryRegion.Access.REMOTE_READ).remote(),
            devices().landing(8));
    DevicePair.run(near, read);
    doomed.close();
    assertThatThrownBy(() -> near.await(near.post(read), Duration.ofMillis(300)))
        .isInstanceOf(RdmaException.class);
    assertThat(near.state()).isEqualTo(RdmaEndpoint.State.ERROR);
  }

  @Test
  default void aManagedConnectionReportsThatItsPeerLeftAfterItsLastMessage() throws Exception {
    assumeTrue(
        devices().near.attributes().connection() == ConnectionMode.MANAGED,
        "only a managed connection can tell");
    DevicePair.Pair pair = devices().connect(DevicePair.SMALL);
    DevicePair.Log log = new DevicePair.Log(pair.far());
    pair.far().post(new WorkRequest().receive().tag(1));
    DevicePair.run(pair.near(), new WorkRequest().send());
    pair.near().close();
    assertThat(log.failure()).hasMessageContaining("ended");
    assertThat(log.completions)
        .containsExactly(DevicePair.Heard.success(Completion.Kind.RECEIVE, 1, 0));
  }

  @Test
  default void aLateAnswerNeverLandsInMemoryThatIsFree() throws Exception {
    RdmaDevice slow = devices().readOnlyDevice();
    DevicePair.Pair pair = devices().connectToPolled(slow);
    RdmaEndpoint near = pair.near();
    RdmaEndpoint far = pair.far();
    // With datagrams this one keeps the way to the peer open.
    devices().connectToPolled(slow);
    RemoteRegion source = devices().filled(slow, 64, MemoryRegion.Access.REMOTE_READ).remote();
    BufferPool.PooledBuffer landing = devices().landing(64);
    DevicePair.Log log = new DevicePair.Log(near);
    near.post(DevicePair.readAll(source, devices().landing(64)));
    WaitingContract.eventually(() -> far.poll() == 0 && !log.completions.isEmpty());

    // Software stalls as its target is not polled, and a card as this message finds no receive.
    near.post(new WorkRequest().send());
    long ticket = near.post(DevicePair.readAll(source, landing));
    assertThatThrownBy(() -> near.await(ticket, Duration.ofMillis(100)))
        .isInstanceOf(TimedOutException.class)
        .hasMessageContaining("no answer in 100 ms");
    assertThat(near.state()).isEqualTo(RdmaEndpoint.State.ERROR);
    assertThat(landing.isWithheld(0, 64))
        .isEqualTo(devices().near.attributes().connection() == ConnectionMode.DATAGRAM);
    landing.reclaim();
    assertThat(landing.isWithheld(0, 64)).isFalse();

    catchThrowable(
        () -> {
          far.post(new WorkRequest().receive());
          for (int round = 0; round < 100; round++) {
            far.poll();
            Thread.sleep(1);
          }
        });
    // It makes progress again, which would bring that answer in.
    DevicePair.run(
        devices().connect(DevicePair.SMALL).near(),
        DevicePair.readAll(devices().source(8).remote(), devices().landing(8)));
    assertThat(DevicePair.bytes(landing)).containsOnly(0);
  }

  @Test
  default void aFaultOnTheDevicesThreadEndsOnlyTheDevice() throws Exception {
    RdmaDevice device = devices().readOnlyDevice();
    DevicePair.Log log = new DevicePair.Log(devices().connectTo(device).far());
    Thread.UncaughtExceptionHandler before = Thread.getDefaultUncaughtExceptionHandler();
    List<Throwable> escaped = new CopyOnWriteArrayList<>();
    Thread.setDefaultUncaughtExceptionHandler((thread, fault) -> escaped.add(fault));
    try {
      ((NativeDevice) device)
          .loop()
          .schedule(
              new EventLoop.Task(
                  () -> {
                    throw new OutOfMemoryError("no heap");
                  }));

      assertThat(log.failure()).hasMessageContaining("no heap");
    } finally {
      Thread.setDefaultUncaughtExceptionHandler(before);
    }
    assertThat(escaped).isEmpty();
    assertThatThrownBy(() -> device.createEndpoint(DevicePair.SMALL))
        .hasMessageContaining("no heap");
  }

  @Test
  default void aBatchWaitsNoLongerThanAskedAndKeepsItsOwnDeadline() throws Exception {
    RdmaDevice slow = devices().readOnlyDevice();
    RdmaEndpoint near = devices().connectToPolled(slow).near();
    RemoteRegion source = devices().filled(slow, 8, MemoryRegion.Access.REMOTE_READ).remote();
    ReadBatch batch = new ReadBatch(devices().landing(800));
    while (batch.bytes() < 800) {
      batch.add(new ReadBatch.Read(source.address(), source.key(), 8, false));
    }
    // Software stalls as its target is not polled, and a card as this message finds no receive.
    near.post(new WorkRequest().send());

    BatchRead reads = near.start(batch, Duration.ofMillis(300));
    assertThat(reads.poll(Duration.ofMillis(1))).isFalse();
    assertThat(near.isOpen()).isTrue();
    assertThatThrownBy(reads::await).hasMessageContaining("no answer in 300 ms");
    assertThat(near.state()).isEqualTo(RdmaEndpoint.State.ERROR);
  }

  @Test
  default void aCallerThatFindsNobodyFails() throws Exception {
    assumeTrue(
        devices().near.attributes().connection() == ConnectionMode.MANAGED,
        "others show it in the first request");
    RdmaEndpoint near = devices().endpoint(devices().near, DevicePair.SMALL);
    RdmaEndpoint far = devices().endpoint(devices().far, DevicePair.SMALL);
    byte[] answer = far.accept(near.offer());
    far.close();
    StateContract.assertWrongState(
        RdmaEndpoint.State.ERROR, "ended", () -> near.connect(answer, DevicePair.PATIENCE));
  }

  @Test
  default void closingARegionFailsOnlyTheEndpointThatUsesIt() throws Exception {
    RdmaEndpoint user = devices().connect(DevicePair.SMALL).near();
    RdmaEndpoint bystander = devices().connect(DevicePair.SMALL).near();
    MemoryRegion region = devices().landing(8);
    WorkRequest read = DevicePair.readAll(devices().source(8).remote(), region);
    DevicePair.run(bystander, read);
    user.post(new WorkRequest().receive().local(region, 0, 8));
    region.whole().close();
    StateContract.assertWrongState(RdmaEndpoint.State.ERROR, "region was closed", user::poll);
    DevicePair.run(bystander, DevicePair.readAll(read.remote(), devices().landing(8)));
  }

  @Test
  default void aHandlerThatThrowsFailsItsEndpointAndOneMayClose() throws Exception {
    WorkRequest read = DevicePair.readAll(devices().source(8).remote(), devices().landing(8));
    RdmaEndpoint thrower = devices().connect(DevicePair.SMALL).near();
    DevicePair.Log log = new DevicePair.Log(thrower);
    thrower.on(
        Completion.Kind.READ,
        done -> {
          throw new IOException("disk full");
        });
    thrower.post(read);
    assertThat(log.failure()).hasMessageContaining("disk full");

    RdmaDevice device = devices().readOnlyDevice();
    DevicePair.Pair pair = devices().connectTo(device);
    pair.far().on(Completion.Kind.RECEIVE, message -> device.close());
    pair.far().post(new WorkRequest().receive());
    pair.near().post(new WorkRequest().send());
    WaitingContract.eventually(() -> pair.far().state() == RdmaEndpoint.State.CLOSED);
  }

  @ParameterizedTest
  @ValueSource(strings = {"endpoint", "pool", "device"})
  default void closingWhileOthersPostAndPollIsSafe(String what) throws Exception {
    RdmaDevice device = devices().readOnlyDevice();
    RdmaEndpoint near = devices().endpoint(device, DevicePair.SMALL);
    devices().connect(near, devices().endpoint(devices().far, DevicePair.SMALL));
    RemoteRegion source = devices().source(1 << 14).remote();
    BufferPool pool =
        devices().keep(new BufferPool(device, 1, 1 << 14, MemoryRegion.Access.LOCAL_WRITE));
    BufferPool.PooledBuffer landing = pool.lease(DevicePair.PATIENCE);
    // Nothing but the pool now keeps the memory mapped, so a late write would crash.
    landing.close();
    CountDownLatch busy = new CountDownLatch(10);
    ExecutorService threads = Executors.newCachedThreadPool();
    List<Future<Throwable>> ends = new ArrayList<>();
    for (int thread = 0; thread < 3; thread++) {
      ThrowingCallable work =
          () -> {
            for (; ; busy.countDown()) {
              DevicePair.run(near, DevicePair.readAll(source, landing));
              near.poll();
            }
          };
      ends.add(threads.submit(() -> catchThrowable(work)));
    }
    assertThat(busy.await(DevicePair.PATIENCE.toSeconds(), TimeUnit.SECONDS)).isTrue();
    Map.<String, AutoCloseable>of("endpoint", near, "pool", pool, "device", device)
        .get(what)
        .close();
    pool.close();
    for (Future<Throwable> end : ends) {
      assertThat(end.get()).isInstanceOf(WrongStateException.class).hasMessageContaining("closed");
    }
    threads.shutdown();
  }
}
