package dev.slipstream.rdma;

import java.time.Duration;
import java.util.ArrayDeque;
import java.util.Comparator;
import java.util.Deque;
import java.util.OptionalInt;
import java.util.PriorityQueue;
import java.util.Queue;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;
import org.apache.spark.unsafe.Platform;

/**
 * A network of reliable connections on a virtual clock, which moves only while somebody waits. It
 * does one-sided reads, and copies their bytes when they arrive. As on a card, a connection has 16
 * reads outstanding, a fence stalls it, and all answers to one device share its link.
 */
public final class SimulatedFabric {
  private static final int OUTSTANDING_READS = 16;
  private static final int MTU = 4096;

  /** RoCE v2's headers and checksums, with Ethernet's preamble and gap. */
  private static final int PACKET_OVERHEAD_BYTES = 82;

  private record Event(long nanos, long order, Runnable action) {}

  public final AtomicLong clockNanos = new AtomicLong();

  /** Whom the endpoints that this thread makes are for. */
  public final ThreadLocal<Object> peer = ThreadLocal.withInitial(Object::new);

  /** Peers whose connections answer nothing. */
  public final Set<Object> silent = ConcurrentHashMap.newKeySet();

  private final long roundTripNanos;
  private final double bitsPerNano;
  private final Queue<Event> events =
      new PriorityQueue<>(Comparator.comparingLong(Event::nanos).thenComparingLong(Event::order));
  private long lastOrder;
  private long reads;
  private long bytesInFlight;
  private long mostBytesInFlight;
  private int largestAnswer = Integer.MAX_VALUE;

  public SimulatedFabric(Duration roundTrip, double gigabitsPerSecond) {
    roundTripNanos = roundTrip.toNanos();
    bitsPerNano = gigabitsPerSecond;
  }

  public synchronized long reads() {
    return reads;
  }

  public synchronized long mostBytesInFlight() {
    return mostBytesInFlight;
  }

  /** As a switch with a small MTU does. */
  public synchronized void dropAnswersOver(int bytes) {
    largestAnswer = bytes;
  }

  public synchronized void pass(Duration time) {
    runUntil(clockNanos.get() + time.toNanos(), () -> false);
  }

  private void runUntil(long endNanos, BooleanSupplier done) {
    while (!done.getAsBoolean() && !events.isEmpty() && events.peek().nanos <= endNanos) {
      Event event = events.remove();
      clockNanos.set(event.nanos);
      event.action.run();
    }
    if (!done.getAsBoolean()) {
      clockNanos.set(endNanos);
    }
  }

  private void at(long nanos, Runnable action) {
    events.add(new Event(nanos, ++lastOrder, action));
  }

  /** {@code onCreate} runs on the thread that makes an endpoint. */
  public RdmaDevice device(Runnable onCreate) {
    return new SimulatedDevice(onCreate);
  }

  private record Region(long address, long length, Access access) implements MemoryRegion {
    @Override
    public RemoteRegion remote() {
      return new RemoteRegion(address, 1, length);
    }

    @Override
    public boolean isWithheld(long offset, long bytes) {
      return false;
    }

    @Override
    public void reclaim() {}

    @Override
    public void close() {}
  }

  private final class SimulatedDevice implements RdmaDevice {
    private final Runnable onCreate;
    private long linkFreeNanos;

    SimulatedDevice(Runnable onCreate) {
      this.onCreate = onCreate;
    }

    @Override
    public DeviceAttributes attributes() {
      return new DeviceAttributes(
          "verbs",
          "simulated",
          "simulated",
          null,
          ConnectionMode.MANUAL,
          false,
          false,
          new DeviceAttributes.MemoryModel(true, 32, false, false),
          new DeviceAttributes.DeviceLimits(8192, 1, 0, 1 << 30, 1 << 30),
          Set.of());
    }

    @Override
    public MemoryRegion register(long address, long length, MemoryRegion.Access access) {
      return new Region(address, length, access);
    }

    @Override
    public RdmaEndpoint createEndpoint(EndpointOptions options) {
      onCreate.run();
      return new SimulatedEndpoint(this);
    }

    @Override
    public void close() {}
  }

  private record QueuedRead(ReadBatch.Read read, long target, SimulatedBatch batch) {}

  private final class SimulatedBatch implements BatchRead {
    private final SimulatedEndpoint endpoint;
    private final long deadlineNanos;
    private int open;

    SimulatedBatch(SimulatedEndpoint endpoint, int open, Duration timeout) {
      this.endpoint = endpoint;
      this.open = open;
      deadlineNanos = clockNanos.get() + timeout.toNanos();
    }

    @Override
    public boolean poll(Duration patience) throws RdmaException {
      synchronized (SimulatedFabric.this) {
        if (open > 0) {
          endpoint.requireOpen();
        }
        runUntil(clockNanos.get() + patience.toNanos(), () -> open == 0);
        if (open > 0 && clockNanos.get() > deadlineNanos) {
          endpoint.close();
          throw new TimedOutException("no answer");
        }
        return open == 0;
      }
    }

    @Override
    public void await() throws RdmaException {
      while (!poll(Duration.ofMillis(100))) {
        // The poll throws when the time is up.
      }
    }
  }

  private final class SimulatedEndpoint implements RdmaEndpoint {
    private final SimulatedDevice device;
    private final Object forPeer = peer.get();
    private final Deque<QueuedRead> queue = new ArrayDeque<>();
    private int outstanding;
    private volatile State state = State.CONNECTED;

    SimulatedEndpoint(SimulatedDevice device) {
      this.device = device;
    }

    void requireOpen() throws RdmaException {
      if (!isOpen()) {
        throw new WrongStateException(state, "the endpoint is closed");
      }
    }

    @Override
    public BatchRead start(ReadBatch batch, Duration timeout) throws RdmaException {
      synchronized (SimulatedFabric.this) {
        requireOpen();
        SimulatedBatch started = new SimulatedBatch(this, batch.reads().size(), timeout);
        long target = batch.target().address();
        for (ReadBatch.Read read : batch.reads()) {
          queue.add(new QueuedRead(read, target, started));
          target += read.length();
        }
        reads += batch.reads().size();
        bytesInFlight += batch.bytes();
        mostBytesInFlight = Math.max(mostBytesInFlight, bytesInFlight);
        issue();
        return started;
      }
    }

    private void issue() {
      while (!queue.isEmpty()
          && outstanding < (queue.peek().read.fenced() ? 1 : OUTSTANDING_READS)) {
        QueuedRead next = queue.remove();
        outstanding++;
        at(clockNanos.get() + roundTripNanos, () -> answer(next));
      }
    }

    private void answer(QueuedRead queued) {
      int length = queued.read.length();
      if (!silent.contains(forPeer) && length <= largestAnswer) {
        long wireBytes = length + (long) PACKET_OVERHEAD_BYTES * ((length + MTU - 1) / MTU);
        device.linkFreeNanos =
            Math.max(device.linkFreeNanos, clockNanos.get())
                + (long) Math.ceil(Byte.SIZE * wireBytes / bitsPerNano);
        at(device.linkFreeNanos, () -> land(queued));
      }
    }

    private void land(QueuedRead queued) {
      if (isOpen()) {
        int length = queued.read.length();
        Platform.copyMemory(null, queued.read.remoteAddress(), null, queued.target, length);
        bytesInFlight -= length;
        queued.batch.open--;
        outstanding--;
        issue();
      }
    }

    @Override
    public long post(WorkRequest request) throws RdmaException {
      if (request.kind() != Completion.Kind.RECEIVE) {
        throw new NotSupportedException("only batches of reads are simulated");
      }
      return 0;
    }

    @Override
    public State state() {
      return state;
    }

    @Override
    public byte[] offer() {
      return new byte[1];
    }

    @Override
    public byte[] accept(byte[] offer) {
      return new byte[1];
    }

    @Override
    public void connect(byte[] answer, Duration timeout) {}

    @Override
    public void awaitConnected(Duration timeout) {}

    @Override
    public OptionalInt trafficClass() {
      return OptionalInt.empty();
    }

    @Override
    public void on(Completion.Kind kind, Completion.Handler handler) {}

    @Override
    public void onFailure(Consumer<RdmaException> handler) {}

    @Override
    public void await(long ticket, Duration timeout) {}

    @Override
    public int poll() {
      return 0;
    }

    @Override
    public <T> T extension(ProviderExtension<T> extension) throws NotSupportedException {
      throw new NotSupportedException("no extension is simulated");
    }

    @Override
    public void close() {
      state = State.CLOSED;
    }
  }
}
