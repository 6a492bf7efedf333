package dev.slipstream.rdma;

import static org.assertj.core.api.Assertions.assertThat;

import java.lang.management.ManagementFactory;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.Semaphore;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** Polling and events, and what they cost. */
interface WaitingContract extends Contract {
  static void eventually(Callable<Boolean> condition) throws Exception {
    long deadline = System.nanoTime() + DevicePair.PATIENCE.toNanos();
    while (!condition.call()) {
      assertThat(System.nanoTime() - deadline).as("nanoseconds past the deadline").isNegative();
      Thread.sleep(1);
    }
  }

  private static long[] deviceThreads() {
    return Thread.getAllStackTraces().keySet().stream()
        .filter(thread -> thread.getName().equals("slipstream-rdma"))
        .mapToLong(Thread::getId)
        .toArray();
  }

  private static com.sun.management.ThreadMXBean threads() {
    return ManagementFactory.getPlatformMXBean(com.sun.management.ThreadMXBean.class);
  }

  @Test
  default void aPollingEndpointCallsHandlersOnlyOnTheThreadThatPolls() throws Exception {
    RdmaEndpoint near =
        devices()
            .endpoint(
                devices().near, DevicePair.SMALL.withWaiting(EndpointOptions.Waiting.POLLING));
    devices().connect(near, devices().endpoint(devices().far, DevicePair.SMALL));
    List<Thread> callers = new CopyOnWriteArrayList<>();
    near.on(Completion.Kind.READ, read -> callers.add(Thread.currentThread()));
    near.post(DevicePair.readAll(devices().source(8).remote(), devices().landing(8)));
    Thread.sleep(100);
    assertThat(callers).isEmpty();
    eventually(() -> near.poll() == 1);
    assertThat(callers).containsExactly(Thread.currentThread());
  }

  @Test
  default void anIdleDeviceUsesNoCpuAndWakesForAMessage() throws Exception {
    DevicePair.Pair pair = devices().connect(DevicePair.SMALL);
    DevicePair.Log receiver = new DevicePair.Log(pair.far());
    pair.far().post(new WorkRequest().receive().tag(1));
    DevicePair.run(
        pair.near(), DevicePair.readAll(devices().source(8).remote(), devices().landing(8)));
    long[] ids = deviceThreads();
    assertThat(ids).hasSizeGreaterThanOrEqualTo(2);
    eventually(
        () -> {
          long[] before = threads().getThreadCpuTime(ids);
          Thread.sleep(300);
          return Arrays.equals(before, threads().getThreadCpuTime(ids));
        });
    pair.near().post(new WorkRequest().send());
    assertThat(receiver.next().tag()).isEqualTo(1);
  }

  @ParameterizedTest
  @EnumSource
  default void aPostAndItsCompletionAllocateNothing(EndpointOptions.Waiting waiting)
      throws Exception {
    RdmaEndpoint near = devices().endpoint(devices().near, DevicePair.SMALL.withWaiting(waiting));
    RdmaEndpoint far =
        devices().connect(near, devices().endpoint(devices().far, DevicePair.SMALL)).far();
    RemoteRegion source = devices().source(64).remote();
    MemoryRegion landing = devices().landing(64);
    AtomicLong handled = new AtomicLong();
    WorkRequest again = new WorkRequest();
    near.on(Completion.Kind.READ, read -> handled.addAndGet(read.length()));
    far.on(Completion.Kind.RECEIVE, message -> far.post(again.receive()));
    for (int index = 0; index < DevicePair.SMALL.receiveDepth(); index++) {
      far.post(new WorkRequest().receive());
    }
    long[] ids =
        LongStream.concat(
                LongStream.of(Thread.currentThread().getId()), Arrays.stream(deviceThreads()))
            .toArray();
    com.sun.management.ThreadMXBean threads = threads();
    WorkRequest request = new WorkRequest();
    // Linking and compiling allocate too, but not for ever.
    eventually(
        () -> {
          long before = allocated(threads, ids);
          for (int round = 0; round < 30; round++) {
            near.post(request.send(round).unsignalled());
            DevicePair.run(near, request.read(source, 0).local(landing, 0, 64));
          }
          return allocated(threads, ids) - before == meterCost(threads, ids);
        });
    assertThat(handled.get()).isGreaterThanOrEqualTo(20 * 64);
  }

  private static long allocated(com.sun.management.ThreadMXBean threads, long[] ids) {
    long sum = 0;
    for (long id : ids) {
      sum += threads.getThreadAllocatedBytes(id);
    }
    return sum;
  }

  private static long meterCost(com.sun.management.ThreadMXBean threads, long[] ids) {
    long before = allocated(threads, ids);
    return allocated(threads, ids) - before;
  }

  @Test
  default void aWaitEndsOnlyWhenItsRequestHasLeftTheQueue() throws Exception {
    RdmaEndpoint near = devices().connect(EndpointOptions.depths(1, 0)).near();
    Semaphore entered = new Semaphore(0);
    near.on(
        Completion.Kind.READ,
        read -> {
          entered.release();
          LockSupport.parkNanos(50_000_000);
        });
    WorkRequest read = DevicePair.readAll(devices().source(8).remote(), devices().landing(8));
    near.post(read);
    entered.acquire();
    DevicePair.run(near, read);
    DevicePair.run(near, read);
    eventually(() -> entered.availablePermits() == 2);
  }

  @Test
  default void anInterruptDoesNotEndAWaitAndIsKept() throws Exception {
    RdmaEndpoint near = devices().connect(DevicePair.SMALL).near();
    BufferPool.PooledBuffer source = devices().source(1 << 18);
    BufferPool.PooledBuffer landing = devices().landing(1 << 18);
    Thread.currentThread().interrupt();
    DevicePair.run(near, DevicePair.readAll(source.remote(), landing));
    assertThat(Thread.interrupted()).isTrue();
    assertThat(landing.bytes().mismatch(source.bytes())).isEqualTo(-1);
  }
}
