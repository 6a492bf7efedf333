package dev.slipstream.rdma;

import java.io.IOException;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.Objects;
import java.util.OptionalInt;
import java.util.Random;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import java.util.function.Supplier;

/** The devices of one provider that a contract's tests share, and all that one test has made. */
final class DevicePair implements AutoCloseable {
  /** Only a test that fails waits this long. */
  static final Duration PATIENCE = Duration.ofSeconds(30);

  static final EndpointOptions SMALL = EndpointOptions.depths(8, 8);

  /** Two connected endpoints; the near one called. */
  record Pair(RdmaEndpoint near, RdmaEndpoint far) {}

  /** A copy of a completion. */
  record Heard(
      Completion.Kind kind,
      long tag,
      Completion.Status status,
      int length,
      OptionalInt immediate,
      long previous) {
    static Heard success(Completion.Kind kind, long tag, int length) {
      return new Heard(kind, tag, Completion.Status.SUCCESS, length, OptionalInt.empty(), 0);
    }
  }

  /** All that an endpoint's handlers are told. */
  static final class Log {
    final BlockingQueue<Heard> completions = new LinkedBlockingQueue<>();
    final BlockingQueue<RdmaException> failures = new LinkedBlockingQueue<>();

    Log(RdmaEndpoint endpoint) {
      for (Completion.Kind kind : Completion.Kind.values()) {
        endpoint.on(
            kind,
            done ->
                completions.add(
                    new Heard(
                        kind,
                        done.tag(),
                        done.status(),
                        done.length(),
                        done.hasImmediate()
                            ? OptionalInt.of(done.immediate())
                            : OptionalInt.empty(),
                        done.previousValue())));
      }
      endpoint.onFailure(failures::add);
    }

    Heard next() throws InterruptedException {
      return take(completions);
    }

    RdmaException failure() throws InterruptedException {
      return take(failures);
    }
  }

  final RdmaProvider provider;
  final RdmaDevice near;
  final RdmaDevice far;

  private final Supplier<DeviceOptions.Builder> options;
  private final Deque<AutoCloseable> made = new ArrayDeque<>();
  private final Random random = new Random(1);

  DevicePair(RdmaProvider provider, Supplier<DeviceOptions.Builder> options) throws RdmaException {
    this.provider = provider;
    this.options = options;
    near = provider.open(options().allowRemoteWrites(true).build());
    far = provider.open(options().allowRemoteWrites(true).build());
  }

  static <T> T take(BlockingQueue<T> queue) throws InterruptedException {
    return Objects.requireNonNull(
        queue.poll(PATIENCE.toSeconds(), TimeUnit.SECONDS), "nothing came");
  }

  DeviceOptions.Builder options() {
    return options.get().allowSoftware(true);
  }

  <T extends AutoCloseable> T keep(T resource) {
    made.push(resource);
    return resource;
  }

  /** A device of this test's own, as the shuffle opens it. */
  RdmaDevice readOnlyDevice() throws RdmaException {
    return keep(provider.open(options().build()));
  }

  RdmaEndpoint endpoint(RdmaDevice device, EndpointOptions shape) throws RdmaException {
    return keep(device.createEndpoint(shape));
  }

  Pair connect(EndpointOptions shape) throws RdmaException {
    return connect(endpoint(near, shape), endpoint(far, shape));
  }

  Pair connectTo(RdmaDevice target) throws RdmaException {
    return connect(endpoint(near, SMALL), endpoint(target, SMALL));
  }

  /** The far end answers only when the test polls it, where software does the work. */
  Pair connectToPolled(RdmaDevice target) throws RdmaException {
    return connect(
        endpoint(near, SMALL),
        endpoint(target, SMALL.withWaiting(EndpointOptions.Waiting.POLLING)));
  }

  Pair connect(RdmaEndpoint caller, RdmaEndpoint listener) throws RdmaException {
    caller.connect(listener.accept(caller.offer()), PATIENCE);
    listener.awaitConnected(PATIENCE);
    return new Pair(caller, listener);
  }

  /** Zeros. */
  BufferPool.PooledBuffer blank(RdmaDevice device, int bytes, MemoryRegion.Access access)
      throws IOException {
    return keep(Objects.requireNonNull(keep(new BufferPool(device, 1, bytes, access)).tryLease()));
  }

  /** Where the near side's reads land. */
  BufferPool.PooledBuffer landing(int bytes) throws IOException {
    return blank(near, bytes, MemoryRegion.Access.LOCAL_WRITE);
  }

  BufferPool.PooledBuffer filled(RdmaDevice device, int bytes, MemoryRegion.Access access)
      throws IOException {
    BufferPool.PooledBuffer buffer = blank(device, bytes, access);
    byte[] pattern = new byte[Math.min(bytes, 10_007)];
    random.nextBytes(pattern);
    for (int start = 0; start < bytes; start += pattern.length) {
      buffer.bytes().put(start, pattern, 0, Math.min(pattern.length, bytes - start));
    }
    return buffer;
  }

  /** What the near side reads. */
  BufferPool.PooledBuffer source(int bytes) throws IOException {
    return filled(far, bytes, MemoryRegion.Access.REMOTE_READ);
  }

  static byte[] bytes(BufferPool.PooledBuffer buffer, int start, int length) {
    byte[] copy = new byte[length];
    buffer.bytes().get(start, copy);
    return copy;
  }

  static byte[] bytes(BufferPool.PooledBuffer buffer) {
    return bytes(buffer, 0, (int) buffer.length());
  }

  static void run(RdmaEndpoint endpoint, WorkRequest request) throws RdmaException {
    endpoint.await(endpoint.post(request), PATIENCE);
  }

  static WorkRequest readAll(RemoteRegion source, MemoryRegion target) {
    return new WorkRequest().read(source, 0).local(target, 0, (int) target.length());
  }

  /** Closes what the last test made, endpoints first, so that no buffer is still in use. */
  void tidy() throws Exception {
    for (AutoCloseable resource : made) {
      if (resource instanceof RdmaEndpoint) {
        resource.close();
      }
    }
    while (!made.isEmpty()) {
      made.pop().close();
    }
  }

  @Override
  public void close() {
    near.close();
    far.close();
  }
}
