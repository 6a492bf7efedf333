package dev.slipstream.rdma.engine;

import com.sun.jna.Pointer;
import dev.slipstream.rdma.ConnectionMode;
import dev.slipstream.rdma.DeviceAttributes;
import dev.slipstream.rdma.DeviceOptions;
import dev.slipstream.rdma.MemoryRegion;
import dev.slipstream.rdma.RdmaException;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.Set;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicInteger;

/**
 * A provider as awkward as EFA's manual allows: it often takes nothing, completes in any order, and
 * raises no events. It moves no data. A request's remote address is its number.
 */
final class OutOfOrderDevice extends NativeDevice {
  /** For each fenced request, how many before it had not completed when the provider got it. */
  final List<Integer> openAtFence = new CopyOnWriteArrayList<>();

  final AtomicInteger overtakings = new AtomicInteger();

  Runnable whilePinning = () -> {};

  private final Random random;
  private final long failingRequest;

  OutOfOrderDevice(long seed, long failingRequest) throws RdmaException {
    super(DeviceOptions.builder().build());
    random = new Random(seed);
    this.failingRequest = failingRequest;
  }

  @Override
  public DeviceAttributes attributes() {
    return new DeviceAttributes(
        "unruly",
        "unruly",
        "unruly",
        null,
        ConnectionMode.DATAGRAM,
        true,
        true,
        new DeviceAttributes.MemoryModel(true, 32, false, false),
        new DeviceAttributes.DeviceLimits(64, 1, 0, 64, 64),
        Set.of());
  }

  @Override
  protected void start(DeviceOptions options) {}

  @Override
  protected String dialect() {
    return "unruly";
  }

  @Override
  protected int handshakeBytes() {
    return 0;
  }

  @Override
  protected Registration pin(long address, long length, MemoryRegion.Access access, String action) {
    whilePinning.run();
    return new Registration(0, 0, 0);
  }

  @Override
  protected void unpin(long handle) {}

  @Override
  protected ProviderChannel openChannel(EndpointQueues queues) {
    return new UnrulyChannel(queues);
  }

  @Override
  protected void release() {}

  private record OpenChannel(long id, long number) {}

  private final class UnrulyChannel implements ProviderChannel {
    private final EndpointQueues queues;
    private final CompletionBatch completions = new CompletionBatch();
    private final List<OpenChannel> open = new ArrayList<>();

    UnrulyChannel(EndpointQueues queues) {
      this.queues = queues;
    }

    @Override
    public boolean isOrdered() {
      return false;
    }

    @Override
    public void offer(ByteBuffer offer) {}

    @Override
    public void accept(ByteBuffer offer, ByteBuffer answer) {
      queues.connected();
    }

    @Override
    public void connect(ByteBuffer answer) {}

    @Override
    public int post(boolean receives, long first, int stride, int count) {
      int taken = random.nextInt(count + 1);
      for (int index = 0; index < taken; index++) {
        Pointer request = new Pointer(first + (long) index * stride);
        if ((request.getInt(WorkRequestLayout.FLAGS) & WorkRequestLayout.FLAG_FENCED) != 0) {
          openAtFence.add(open.size());
        }
        open.add(
            new OpenChannel(
                request.getLong(WorkRequestLayout.ID),
                request.getLong(WorkRequestLayout.REMOTE_ADDRESS)));
      }
      return taken;
    }

    @Override
    public int reap() {
      if (open.isEmpty() || random.nextInt(4) == 0) {
        return 0;
      }
      int index = random.nextInt(open.size());
      overtakings.addAndGet(index);
      OpenChannel request = open.remove(index);
      Pointer completion = new Pointer(completions.address() + CompletionBatch.CAUSE_BYTES);
      completion.setLong(0, request.id());
      completion.setInt(Long.BYTES, request.number() == failingRequest ? 1 : 0);
      return queues.completeAll(completions, 1);
    }

    @Override
    public EventLoop.Next arm() {
      return EventLoop.Next.SOON;
    }

    @Override
    public void release() {}
  }
}
