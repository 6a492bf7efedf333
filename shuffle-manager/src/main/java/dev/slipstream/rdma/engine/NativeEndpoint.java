package dev.slipstream.rdma.engine;

import dev.slipstream.rdma.BatchRead;
import dev.slipstream.rdma.Completion;
import dev.slipstream.rdma.DeviceAttributes;
import dev.slipstream.rdma.EndpointOptions;
import dev.slipstream.rdma.NotSupportedException;
import dev.slipstream.rdma.ProviderExtension;
import dev.slipstream.rdma.QueueFullException;
import dev.slipstream.rdma.RdmaEndpoint;
import dev.slipstream.rdma.RdmaException;
import dev.slipstream.rdma.ReadBatch;
import dev.slipstream.rdma.WorkRequest;
import dev.slipstream.rdma.WrongStateException;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.Map;
import java.util.Objects;
import java.util.OptionalInt;
import java.util.Set;
import java.util.TreeSet;
import java.util.function.Consumer;

/**
 * The calls of an endpoint on any provider: it checks them, and turns them into places in queues.
 */
final class NativeEndpoint implements RdmaEndpoint {
  private final NativeDevice device;
  private final EndpointQueues queues;
  private final ProviderChannel channel;
  private final EndpointWaiter waiter;
  private final Map<String, Object> extensions;
  private boolean offered;

  NativeEndpoint(NativeDevice device, EndpointQueues queues, ProviderChannel channel) {
    this.device = device;
    this.queues = queues;
    this.channel = channel;
    waiter = new EndpointWaiter(device, queues);
    extensions =
        Map.of(
            ProviderExtension.FETCH_AND_ADD.name(),
            (ProviderExtension.FetchAndAdd)
                (read, addend) -> postAtomic(read, Completion.Kind.FETCH_AND_ADD, addend, 0),
            ProviderExtension.COMPARE_AND_SWAP.name(),
            (ProviderExtension.CompareAndSwap)
                (read, expected, replacement) ->
                    postAtomic(read, Completion.Kind.COMPARE_AND_SWAP, replacement, expected),
            ProviderExtension.WRITE_WITH_IMMEDIATE.name(),
            (ProviderExtension.WriteWithImmediate) this::postWriteWithImmediate);
  }

  @Override
  public State state() {
    return queues.state();
  }

  @Override
  public byte[] offer() throws RdmaException {
    ByteBuffer offer = ByteBuffer.allocate(device.handshakeBytes());
    synchronized (queues.lock) {
      queues.require(State.INITIAL, "make an offer");
      offered = true;
      step(() -> channel.offer(offer));
    }
    return ConnectionMessage.OFFER.wrap(device.dialect(), offer);
  }

  @Override
  public byte[] accept(byte[] offer) throws RdmaException {
    ByteBuffer answer = ByteBuffer.allocate(device.handshakeBytes());
    synchronized (queues.lock) {
      queues.require(State.INITIAL, "accept");
      step(() -> channel.accept(unwrap(ConnectionMessage.OFFER, offer), answer));
    }
    return ConnectionMessage.ANSWER.wrap(device.dialect(), answer);
  }

  @Override
  public void connect(byte[] answer, Duration timeout) throws RdmaException {
    synchronized (queues.lock) {
      queues.require(State.READY, "connect");
      if (!offered) {
        throw new WrongStateException(state(), "cannot connect: the endpoint has no open offer");
      }
      offered = false;
      step(() -> channel.connect(unwrap(ConnectionMessage.ANSWER, answer)));
    }
    awaitConnected(timeout);
  }

  private ByteBuffer unwrap(ConnectionMessage kind, byte[] message) throws RdmaException {
    return kind.unwrap(device.dialect(), message, device.handshakeBytes());
  }

  @FunctionalInterface
  private interface EndpointAction {
    void take() throws RdmaException;
  }

  private void step(EndpointAction step) throws RdmaException {
    queues.ready();
    try {
      step.take();
    } catch (RdmaException e) {
      queues.fail(e);
      throw e;
    }
    queues.issueOrThrow(true);
  }

  @Override
  public void awaitConnected(Duration timeout) throws RdmaException {
    waiter.await(EndpointWaiter.Goal.CONNECTED, 0, timeout);
  }

  @Override
  public OptionalInt trafficClass() throws RdmaException {
    synchronized (queues.lock) {
      queues.require(State.CONNECTED, "query the connection");
      return channel.trafficClass();
    }
  }

  @Override
  public void on(Completion.Kind kind, Completion.Handler handler) {
    queues.dispatcher.on(kind, handler);
  }

  @Override
  public void onFailure(Consumer<RdmaException> handler) {
    queues.dispatcher.onFailure(handler);
  }

  @Override
  public long post(WorkRequest request) throws RdmaException {
    synchronized (queues.lock) {
      boolean receives = request.kind() == Completion.Kind.RECEIVE;
      WorkQueue queue = receives ? queues.receives : queues.sends;
      add(queue, request, request.kind());
      if (request.hasImmediate()) {
        queue.addImmediate(request.immediate());
      }
      long ticket = finish(queue, request);
      return receives ? 0 : ticket;
    }
  }

  private long postAtomic(WorkRequest read, Completion.Kind kind, long operand, long expected)
      throws RdmaException {
    boolean aligned = (read.remote().address() + read.remoteOffset()) % Long.BYTES == 0;
    boolean oneWord = read.pieces() == 1 && read.length() == Long.BYTES;
    if (read.kind() != Completion.Kind.READ || !oneWord || !aligned) {
      throw new IllegalArgumentException(
          "an atomic operation takes a read of one aligned 64-bit word, into one piece");
    }
    synchronized (queues.lock) {
      add(queues.sends, read, kind).value = read.address(0);
      queues.sends.addOperands(operand, expected);
      return finish(queues.sends, read);
    }
  }

  private long postWriteWithImmediate(WorkRequest write, int immediate) throws RdmaException {
    if (write.kind() != Completion.Kind.WRITE) {
      throw new IllegalArgumentException("a write with immediate cannot be a " + write.kind());
    }
    synchronized (queues.lock) {
      add(queues.sends, write, Completion.Kind.WRITE_WITH_IMMEDIATE);
      queues.sends.addImmediate(immediate);
      return finish(queues.sends, write);
    }
  }

  private WorkQueueEntry add(WorkQueue queue, WorkRequest request, Completion.Kind kind)
      throws RdmaException {
    check(queue, request);
    int length = (int) request.length();
    long remoteAddress = request.remote().address() + request.remoteOffset();
    WorkQueueEntry slot =
        queue.add(kind, request.tagValue(), remoteAddress, request.remote().key(), length);
    slot.signalled = request.isSignalled();
    for (int piece = 0; piece < request.pieces(); piece++) {
      queue.addPiece(
          (NativeRegion) request.region(piece), request.address(piece), request.length(piece));
    }
    if (request.isInline()) {
      queue.addInline(request.inlineData(), length);
    }
    return slot;
  }

  private void check(WorkQueue queue, WorkRequest request) throws RdmaException {
    Completion.Kind kind = request.kind();
    boolean receives = kind == Completion.Kind.RECEIVE;
    if (receives) {
      queues.requireOpen();
    } else {
      queues.require(State.CONNECTED, "post");
    }
    DeviceAttributes.DeviceLimits limits = device.attributes().limits();
    if (kind == Completion.Kind.SEND) {
      device.requireWithin(request.length(), limits.sendBytes(), "bytes in a message");
    } else {
      device.requireWithin(request.length(), limits.transferBytes(), "bytes in a request");
    }
    if (kind == Completion.Kind.READ || kind == Completion.Kind.WRITE) {
      Objects.checkFromIndexSize(
          request.remoteOffset(), request.length(), request.remote().length());
    }
    EndpointOptions options = queues.options();
    if (request.pieces() > options.pieces()
        || (request.isInline() && request.length() > options.inlineBytes())) {
      throw new IllegalArgumentException(
          "the endpoint was made for %d pieces or %d inline bytes"
              .formatted(options.pieces(), options.inlineBytes()));
    }
    for (int piece = 0; piece < request.pieces(); piece++) {
      NativeRegion.usable(request.region(piece), device, receives || kind == Completion.Kind.READ);
    }
    if (queue.room() == 0) {
      String which = receives ? "receive" : "send";
      throw new QueueFullException(
          "the " + which + " queue is full at its depth of " + queue.depth());
    }
  }

  private long finish(WorkQueue queue, WorkRequest request) throws RdmaException {
    queue.seal(request.isSignalled(), request.isFenced());
    // Software may complete a request inside its post, and raise no event for that.
    queues.issueOrThrow(device.attributes().targetDrivesProgress());
    return queue.posted();
  }

  @Override
  public BatchRead start(ReadBatch batch, Duration timeout) throws RdmaException {
    return new NativeBatchRead(waiter, batch, timeout);
  }

  @Override
  public void await(long ticket, Duration timeout) throws RdmaException {
    waiter.await(EndpointWaiter.Goal.TICKET, ticket, timeout);
  }

  @Override
  public int poll() throws RdmaException {
    int count = waiter.poll();
    synchronized (queues.lock) {
      waiter.handOver();
      queues.requireOpen();
    }
    return count;
  }

  @Override
  public <T> T extension(ProviderExtension<T> extension) throws NotSupportedException {
    Set<String> names = device.attributes().extensions();
    Object found = extensions.get(extension.name());
    if (!names.contains(extension.name()) || !extension.type().isInstance(found)) {
      String why =
          device.allowsRemoteWrites()
              ? ", which has " + new TreeSet<>(names)
              : ", which was opened with no remote writes allowed";
      throw new NotSupportedException(extension.name() + " is not supported by " + device + why);
    }
    return extension.type().cast(found);
  }

  @Override
  public void close() {
    queues.close();
  }
}
