package dev.slipstream.gpu.cuda;

import dev.slipstream.gpu.cuda.driver.DriverApi;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicLong;

/**
 * Java code that a stream or a graph runs in its turn, on a thread of the driver's. It must make no
 * CUDA call. Once it is closed, launches of it do nothing.
 */
public final class HostFunction implements AutoCloseable {
  private static final AtomicLong IDS = new AtomicLong();
  private static final Map<Long, Runnable> OPEN = new ConcurrentHashMap<>();

  /** One callback that is never collected, since a graph may hold its address for any time. */
  private static final DriverApi.HostCallback DISPATCH =
      id -> OPEN.getOrDefault(id, () -> {}).run();

  private final long id = IDS.incrementAndGet();

  public HostFunction(Runnable code) {
    OPEN.put(id, code);
  }

  void enqueue(long stream) {
    int status = DriverApi.cuLaunchHostFunc(stream, DISPATCH, id);
    DriverApi.check(status, "cuLaunchHostFunc", "launch a host function");
  }

  @Override
  public void close() {
    OPEN.remove(id);
  }
}
