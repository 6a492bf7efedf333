package dev.slipstream.rdma.engine;

import dev.slipstream.rdma.Completion;
import dev.slipstream.rdma.EndpointOptions;
import dev.slipstream.rdma.MemoryRegion;
import dev.slipstream.rdma.RdmaEndpoint;
import dev.slipstream.rdma.RdmaException;
import dev.slipstream.rdma.WrongStateException;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.function.LongConsumer;
import org.jspecify.annotations.Nullable;

/**
 * An endpoint's state and two queues, over its {@link ProviderChannel}. The public methods are for
 * providers. All is guarded by {@link #lock}, which covers native calls but no wait for a peer; the
 * methods that a device calls from outside take it themselves.
 */
public final class EndpointQueues {
  final Object lock;
  final WorkQueue sends;
  final WorkQueue receives;
  final CompletionDispatcher dispatcher;

  private final NativeDevice device;
  private final int id;
  private final EndpointOptions options;
  private final EventLoop.Task task = new EventLoop.Task(this::serve);
  private volatile RdmaEndpoint.State state = RdmaEndpoint.State.INITIAL;

  @SuppressWarnings("NullAway.Init") // The channel needs this object, so open() sets it.
  private ProviderChannel channel;

  /** Why it must stop. The next look at the queues does that. */
  private @Nullable String cause;

  /** Also before it has a channel, since the device's thread can already find it then. */
  private boolean stopping = true;

  private boolean stalled;

  EndpointQueues(NativeDevice device, int id, EndpointOptions options) {
    this.device = device;
    this.id = id;
    this.options = options;
    lock = device.newLock(options);
    sends = new WorkQueue(id, false, options);
    receives = new WorkQueue(id, true, options);
    dispatcher = new CompletionDispatcher(this);
  }

  NativeEndpoint open() throws RdmaException {
    synchronized (lock) {
      channel = device.openChannel(this);
      stopping = false;
      return new NativeEndpoint(device, this, channel);
    }
  }

  public int id() {
    return id;
  }

  /** What {@link NativeDevice#newLock} gave it. */
  public Object lock() {
    return lock;
  }

  public EndpointOptions options() {
    return options;
  }

  public boolean waitsByEvent() {
    return options.waiting() == EndpointOptions.Waiting.EVENT;
  }

  RdmaEndpoint.State state() {
    return state;
  }

  @Nullable String cause() {
    return cause;
  }

  /** Has the device's thread look at this endpoint, unless its user does the polling. */
  public void wake() {
    if (waitsByEvent()) {
      device.loop().schedule(task);
    }
  }

  private EventLoop.Next serve() {
    int reaped;
    synchronized (lock) {
      reaped = look();
    }
    dispatcher.run();
    synchronized (lock) {
      return reaped == CompletionBatch.CAPACITY ? EventLoop.Next.NOW : arm();
    }
  }

  void requireOpen() throws WrongStateException {
    if (cause != null) {
      fail(cause);
      throw new WrongStateException(state, cause);
    }
  }

  void require(RdmaEndpoint.State wanted, String action) throws WrongStateException {
    requireOpen();
    if (state != wanted) {
      throw new WrongStateException(
          state, "cannot " + action + ": the endpoint is " + state + ", and must be " + wanted);
    }
  }

  void ready() {
    state = RdmaEndpoint.State.READY;
  }

  public void connected() {
    if (state == RdmaEndpoint.State.READY) {
      state = RdmaEndpoint.State.CONNECTED;
      lock.notifyAll();
    }
  }

  /** Returns false, and does nothing, if the endpoint has stopped. */
  boolean onConnectionEvent(ConnectionListener.ConnectionEvent event, long request) {
    synchronized (lock) {
      if (stopping) {
        return false;
      }
      try {
        channel.onConnectionEvent(event, request);
        issue();
        wake();
      } catch (RdmaException e) {
        fail(e);
      }
      return true;
    }
  }

  /** Passes on what has been posted. */
  void issue() {
    try {
      boolean receivesStalled = receives.issue(channel);
      stalled = (sends.issue(channel) || receivesStalled) && state == RdmaEndpoint.State.CONNECTED;
    } catch (RdmaException e) {
      fail(e);
    }
  }

  /** For a user's call, which has to hear of a failure. */
  void issueOrThrow(boolean wake) throws WrongStateException {
    issue();
    requireOpen();
    if (wake || stalled) {
      wake();
    }
  }

  /** Polls once, and passes on what that has made room for. Returns how many completions it saw. */
  int look() {
    int count = 0;
    try {
      count = stopping || dispatcher.isBackedUp() ? 0 : channel.reap();
    } catch (RdmaException e) {
      fail(e);
    }
    if (cause != null) {
      fail(cause);
    } else {
      issue();
    }
    return count;
  }

  /**
   * Whoever has polled last calls this, or the device's thread might sleep through the next event.
   */
  EventLoop.Next arm() {
    if (stopping) {
      return EventLoop.Next.ON_EVENT;
    }
    try {
      EventLoop.Next next = channel.arm();
      if (cause != null || dispatcher.isWaiting()) {
        return EventLoop.Next.NOW;
      }
      boolean mustTick = stalled || dispatcher.isBackedUp();
      return next == EventLoop.Next.ON_EVENT && mustTick ? EventLoop.Next.SOON : next;
    } catch (RdmaException e) {
      fail(e);
      return EventLoop.Next.NOW;
    }
  }

  /** Records one completion. It calls nothing native, so a shared batch stays as it is. */
  public void complete(CompletionBatch completions, int index) {
    long request = completions.id(index);
    WorkQueue queue = (request & WorkRequestLayout.ID_RECEIVE) != 0 ? receives : sends;
    WorkQueueEntry slot = queue.take(request);
    Completion.Status status = completions.status(index);
    if (cause != null) {
      return;
    }
    if (status != Completion.Status.SUCCESS) {
      String what = slot == null ? "request" : slot.kind.name().toLowerCase(Locale.ROOT);
      if (slot != null) {
        slot.status = status;
      }
      String subject = "an RDMA " + what.replace('_', ' ') + " on " + device;
      markFailed(subject + " failed: " + completions.cause());
      return;
    }
    boolean written = (completions.flags(index) & WorkRequestLayout.FLAG_REMOTE_WRITE) != 0;
    // Data can overtake the event that the connection stands.
    connected();
    if (slot == null) {
      if (written) {
        dispatcher.addRemoteWrite(completions.immediate(index));
      }
      return;
    }
    if (queue == receives) {
      slot.kind = written ? Completion.Kind.REMOTE_WRITE : slot.kind;
      slot.length = written ? 0 : completions.length(index);
      slot.hasImmediate = (completions.flags(index) & WorkRequestLayout.FLAG_IMMEDIATE) != 0;
      slot.immediate = slot.hasImmediate ? completions.immediate(index) : 0;
    }
    queue.advance(slot, channel.isOrdered());
    dispatcher.skipUnheard(queue);
    lock.notifyAll();
  }

  /** Records all of a batch that is this endpoint's alone, and returns the count. */
  public int completeAll(CompletionBatch completions, int count) {
    for (int index = 0; index < count; index++) {
      complete(completions, index);
    }
    return count;
  }

  /** How many completions an unordered provider still owes. */
  public int inDevice() {
    return sends.inDevice() + receives.inDevice();
  }

  public boolean isSending() {
    return sends.completed() < sends.posted();
  }

  public void forEachReceiveInDevice(LongConsumer request) {
    receives.forEachInDevice(request);
  }

  /**
   * For a provider that is left with requests when it releases its channel.
   *
   * @param stop ends them at any cost, when their memory is needed; it is called with no endpoint's
   *     lock
   */
  public AbandonedRequests abandon(Runnable stop) {
    List<AbandonedRequests.Span> spans = new ArrayList<>();
    sends.addSpansInDevice(spans);
    receives.addSpansInDevice(spans);
    return new AbandonedRequests(this, spans, stop);
  }

  /** Makes the next look fail the endpoint. It calls nothing native. The first cause is kept. */
  public void markFailed(String why) {
    if (cause == null) {
      cause = why;
      lock.notifyAll();
      wake();
    }
  }

  /** Fails the endpoint for an event from outside its queues, after what came before that event. */
  public void end(String why) {
    synchronized (lock) {
      while (look() > 0) {
        // A message that arrived before the peer left still counts.
      }
      fail(why);
    }
  }

  /** Fails the endpoint, with no look at what it has. */
  void abort(String why) {
    synchronized (lock) {
      fail(why);
    }
  }

  void stopUsing(MemoryRegion region) {
    synchronized (lock) {
      if (sends.uses(region) || receives.uses(region)) {
        fail("a region was closed while a request was using it");
      }
    }
  }

  void fail(RdmaException failure) {
    fail(String.valueOf(failure.getMessage()));
  }

  void fail(String why) {
    if (!stopping) {
      stop(why);
      state = RdmaEndpoint.State.ERROR;
      wake();
    }
  }

  void close() {
    synchronized (lock) {
      if (!stopping) {
        stop("the endpoint is closed");
      }
      state = RdmaEndpoint.State.CLOSED;
    }
  }

  /** The state changes only after this, since whoever sees it may reuse the buffers. */
  private void stop(String why) {
    stopping = true;
    markFailed(why);
    channel.release();
    device.forget(id);
  }
}
