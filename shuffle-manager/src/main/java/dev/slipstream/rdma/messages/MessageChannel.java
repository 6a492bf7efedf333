package dev.slipstream.rdma.messages;

import dev.slipstream.rdma.BufferPool;
import dev.slipstream.rdma.Completion;
import dev.slipstream.rdma.NotSupportedException;
import dev.slipstream.rdma.QueueFullException;
import dev.slipstream.rdma.RdmaEndpoint;
import dev.slipstream.rdma.RdmaException;
import dev.slipstream.rdma.TimedOutException;
import dev.slipstream.rdma.WorkRequest;
import dev.slipstream.rdma.WrongStateException;
import dev.slipstream.rdma.messages.MessageFrame.FrameKind;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.OptionalLong;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import org.jspecify.annotations.Nullable;

/**
 * Messages to and from one peer, whole and in order. Any thread may use it. The first failure
 * closes it, with its endpoint, and frees all its buffers.
 *
 * <p>Each side may have a window of messages unacknowledged. Every frame acknowledges what has been
 * taken so far, and a frame is sent for that alone only if it acknowledges more. So no more than
 * two windows of frames are ever on their way, and a receive is posted for each.
 */
public final class MessageChannel implements AutoCloseable {
  private static final long QUEUE_FULL_PAUSE_NANOS = 50_000;

  /** Hears of what a channel brings. */
  public interface Listener {
    /**
     * Called on a thread that other channels need, so it should not wait. The message is on the
     * heap, and the listener's to keep. An exception closes the channel.
     */
    void onMessage(MessageChannel channel, ByteBuffer message) throws IOException;

    /** Called once, on any thread. It must not wait. */
    default void onClose(IOException cause) {}
  }

  private final MessageService messageService;
  private final MessageLimits limits;
  private final RdmaEndpoint endpoint;
  private final Listener listener;
  private final SerialExecutor deliveries;

  /** One for each receive, then one to send from. Touched only with the lock, and while open. */
  private final BufferPool.PooledBuffer frames;

  private final WorkRequest request = new WorkRequest();
  private final Deque<RendezvousSendPool.PendingMessage> unacknowledged = new ArrayDeque<>();
  private int placesTaken;
  private long acknowledgedByPeer;
  private long received;
  private long taken;
  private long reported;
  private @Nullable IOException closeCause;

  /** Held, before the channel's own lock, while waiting for the frame that sends go from. */
  private final Object sending = new Object();

  private OptionalLong lastSend = OptionalLong.empty();

  MessageChannel(
      MessageService messageService,
      RdmaEndpoint endpoint,
      BufferPool.PooledBuffer frames,
      Listener listener) {
    this.messageService = messageService;
    this.endpoint = endpoint;
    this.frames = frames;
    this.listener = listener;
    limits = messageService.limits;
    deliveries = new SerialExecutor(messageService.threads);
  }

  void start() throws RdmaException {
    endpoint.on(Completion.Kind.RECEIVE, this::onFrame);
    endpoint.onFailure(this::fail);
    try {
      for (int slot = 0; slot < limits.receives(); slot++) {
        postReceive(slot);
      }
    } catch (RdmaException e) {
      fail(e);
      throw e;
    }
  }

  private synchronized void postReceive(int slot) throws RdmaException {
    requireOpen();
    int bytes = limits.frameBytes();
    endpoint.post(request.receive().local(frames, (long) slot * bytes, bytes).tag(slot));
  }

  /**
   * Sends what remains of the buffer, which may be reused on return. It may wait for the peer, and
   * for room in the pool, each up to the timeout. A lack of room leaves the channel open.
   */
  public void send(ByteBuffer message) throws IOException {
    if (message.remaining() > limits.maxMessageBytes()) {
      throw new NotSupportedException(
          "a message has at most %d bytes, not %d"
              .formatted(limits.maxMessageBytes(), message.remaining()));
    }
    if (!takePlace()) {
      throw timeOut("acknowledged no message");
    }
    RendezvousSendPool.PendingMessage pending;
    try {
      pending = messageService.sendPool.pack(message);
    } catch (IOException | RuntimeException e) {
      freePlaces(1);
      throw e;
    }
    synchronized (sending) {
      enlist(pending);
      transmit(pending.kind, pending.payload);
    }
  }

  /** An interrupt does not end the wait: a cancelled task must still be able to say so. */
  private synchronized boolean takePlace() throws RdmaException {
    long deadlineNanos = System.nanoTime() + limits.timeout().toNanos();
    boolean interrupted = false;
    while (closeCause == null
        && placesTaken == limits.window()
        && deadlineNanos - System.nanoTime() > 0) {
      try {
        TimeUnit.NANOSECONDS.timedWait(this, deadlineNanos - System.nanoTime());
      } catch (InterruptedException e) {
        interrupted = true;
      }
    }
    if (interrupted) {
      Thread.currentThread().interrupt();
    }
    requireOpen();
    if (placesTaken == limits.window()) {
      return false;
    }
    placesTaken++;
    return true;
  }

  private synchronized void freePlaces(int count) {
    placesTaken -= count;
    notifyAll();
  }

  /** From here on the channel closes the message. */
  private synchronized void enlist(RendezvousSendPool.PendingMessage pending) throws RdmaException {
    try {
      requireOpen();
      if (pending.kind != FrameKind.EAGER) {
        Runnable giveUp = () -> timeOut("did not read a message");
        long nanos = limits.timeout().toNanos();
        pending.deadline = messageService.threads.schedule(giveUp, nanos, TimeUnit.NANOSECONDS);
      }
    } catch (RdmaException | RejectedExecutionException e) {
      pending.close();
      throw new RdmaException(String.valueOf(e.getMessage()));
    }
    unacknowledged.add(pending);
  }

  private void transmit(FrameKind kind, ByteBuffer payload) throws IOException {
    long deadlineNanos = System.nanoTime() + limits.timeout().toNanos();
    try {
      if (lastSend.isPresent()) {
        endpoint.await(lastSend.getAsLong(), limits.timeout());
      }
      while (!tryPost(kind, payload)) {
        if (System.nanoTime() - deadlineNanos > 0) {
          throw timeOut("answered no read");
        }
        LockSupport.parkNanos(QUEUE_FULL_PAUSE_NANOS);
      }
    } catch (RdmaException e) {
      throw fail(e);
    }
  }

  /** False while other users' reads fill the endpoint's queue. */
  private synchronized boolean tryPost(FrameKind kind, ByteBuffer payload) throws RdmaException {
    requireOpen();
    if (kind == FrameKind.ACKNOWLEDGEMENT && taken == reported) {
      return true;
    }
    int offset = limits.receives() * limits.frameBytes();
    ByteBuffer out = frames.bytes().slice(offset, limits.frameBytes());
    new MessageFrame(kind, taken, payload).writeTo(out);
    try {
      lastSend =
          OptionalLong.of(endpoint.post(request.send().local(frames, offset, out.position())));
    } catch (QueueFullException e) {
      return false;
    }
    reported = taken;
    switch (kind) {
      case ACKNOWLEDGEMENT -> messageService.acknowledgements.increment();
      case EAGER -> messageService.eagerMessages.increment();
      case CHUNKS, LIST -> messageService.rendezvousMessages.increment();
    }
    return true;
  }

  private void onFrame(Completion completion) {
    try {
      if (completion.status() == Completion.Status.SUCCESS) {
        receive((int) completion.tag(), completion.length());
      }
    } catch (RdmaException e) {
      fail(e);
    }
  }

  private synchronized void receive(int slot, int length) throws RdmaException {
    requireOpen();
    byte[] bytes = new byte[length];
    frames.bytes().get(slot * limits.frameBytes(), bytes);
    postReceive(slot);
    MessageFrame frame = MessageFrame.decode(bytes);
    long newlyAcknowledged = frame.acknowledged() - acknowledgedByPeer;
    if (newlyAcknowledged < 0 || newlyAcknowledged > unacknowledged.size()) {
      throw new RdmaException(
          "the peer acknowledges message " + frame.acknowledged() + " out of turn");
    }
    for (; acknowledgedByPeer < frame.acknowledged(); acknowledgedByPeer++) {
      unacknowledged.remove().close();
    }
    freePlaces((int) newlyAcknowledged);
    if (frame.kind() != FrameKind.ACKNOWLEDGEMENT) {
      if (++received - reported > limits.window()) {
        throw new RdmaException("the peer overran the window of " + limits.window() + " messages");
      }
      deliveries.add(() -> deliver(frame));
    }
  }

  private void deliver(MessageFrame frame) {
    try {
      requireOpen();
      ByteBuffer message = messageService.receiver.collect(endpoint, frame);
      if (take(frame)) {
        synchronized (sending) {
          transmit(FrameKind.ACKNOWLEDGEMENT, ByteBuffer.allocate(0));
        }
      }
      listener.onMessage(this, message);
    } catch (IOException e) {
      fail(e);
    } catch (RuntimeException | OutOfMemoryError e) {
      fail(new IOException("cannot deliver a message: " + e, e));
    }
  }

  /** Returns whether the peer needs to hear of it now: for its buffers, or for its window. */
  private synchronized boolean take(MessageFrame frame) {
    taken++;
    return frame.kind() != FrameKind.EAGER || 2 * (taken - reported) >= limits.window();
  }

  private synchronized void requireOpen() throws RdmaException {
    if (closeCause != null) {
      throw new WrongStateException(
          RdmaEndpoint.State.CLOSED, String.valueOf(closeCause.getMessage()));
    }
  }

  public synchronized boolean isOpen() {
    return closeCause == null;
  }

  private IOException timeOut(String what) {
    return fail(
        new TimedOutException("the peer " + what + " in " + limits.timeout().toMillis() + " ms"));
  }

  /** Closes the channel for a reason, and returns the first one that it was given. */
  public IOException fail(IOException cause) {
    synchronized (this) {
      if (closeCause != null) {
        return closeCause;
      }
      closeCause = cause;
      notifyAll();
    }
    // Only after this are the buffers out of the device's reach. Nobody else touches them now.
    endpoint.close();
    frames.close();
    unacknowledged.forEach(RendezvousSendPool.PendingMessage::close);
    unacknowledged.clear();
    messageService.forget(this);
    listener.onClose(cause);
    return cause;
  }

  @Override
  public void close() {
    fail(new WrongStateException(RdmaEndpoint.State.CLOSED, "the connection is closed"));
  }
}
