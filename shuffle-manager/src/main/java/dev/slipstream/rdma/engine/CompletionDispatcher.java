package dev.slipstream.rdma.engine;

import dev.slipstream.rdma.Completion;
import dev.slipstream.rdma.RdmaEndpoint;
import dev.slipstream.rdma.RdmaException;
import dev.slipstream.rdma.WrongStateException;
import java.io.IOException;
import java.util.EnumMap;
import java.util.Map;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** Takes an endpoint's completions to its handlers: in order, one at a time, with no lock held. */
final class CompletionDispatcher {
  private final EndpointQueues queues;
  private final Map<Completion.Kind, Completion.Handler> handlers =
      new EnumMap<>(Completion.Kind.class);
  private final WorkQueueEntry current = new WorkQueueEntry();

  /** The immediate values of writes that used up no receive, and so have no place in a queue. */
  private final int[] remoteWrites = new int[CompletionBatch.CAPACITY];

  private int remoteWriteCount;
  private int remoteWritesReported;
  private @Nullable Consumer<RdmaException> failureHandler;
  private boolean failureReported;
  private boolean running;

  CompletionDispatcher(EndpointQueues queues) {
    this.queues = queues;
  }

  void on(Completion.Kind kind, Completion.Handler handler) {
    synchronized (queues.lock) {
      handlers.put(kind, handler);
    }
  }

  void onFailure(Consumer<RdmaException> handler) {
    synchronized (queues.lock) {
      failureHandler = handler;
      queues.wake();
    }
  }

  void addRemoteWrite(int immediate) {
    if (handlers.containsKey(Completion.Kind.REMOTE_WRITE)) {
      remoteWrites[remoteWriteCount++] = immediate;
    }
  }

  /** Whether another batch of completions might not fit. */
  boolean isBackedUp() {
    return remoteWriteCount > 0;
  }

  void skipUnheard(WorkQueue queue) {
    queue.nextToReport(handlers, false);
  }

  /** Whether there are completions for handlers, and no thread is at them. */
  boolean isWaiting() {
    return !running && (isBackedUp() || hasNext(false));
  }

  private boolean hasNext(boolean failed) {
    return queues.sends.nextToReport(handlers, failed) != null
        || queues.receives.nextToReport(handlers, failed) != null;
  }

  /** Call without the lock. If another thread is at it, that one does it all. Returns the count. */
  int run() {
    int count = 0;
    for (; ; count++) {
      Completion.Handler handler;
      synchronized (queues.lock) {
        if (running && count == 0) {
          return 0;
        }
        running = takeNext();
        handler = running ? handlers.get(current.kind) : null;
      }
      if (handler == null) {
        break;
      }
      call(handler);
    }
    if (queues.state() == RdmaEndpoint.State.ERROR) {
      reportFailure();
    }
    return count;
  }

  private void call(Completion.Handler handler) {
    try {
      handler.handle(current);
    } catch (IOException | RuntimeException | Error e) {
      synchronized (queues.lock) {
        queues.fail("the handler of a " + current.kind + " failed: " + e);
      }
    }
  }

  private boolean takeNext() {
    if (queues.state() == RdmaEndpoint.State.CLOSED) {
      return false;
    }
    if (isBackedUp()) {
      current.reset(Completion.Kind.REMOTE_WRITE, Completion.NO_TAG, 0);
      current.hasImmediate = true;
      current.immediate = remoteWrites[remoteWritesReported++];
      if (remoteWritesReported == remoteWriteCount) {
        remoteWritesReported = 0;
        remoteWriteCount = 0;
      }
      return true;
    }
    // Sends first: they make room for the replies that the handlers of receives post.
    return takeFrom(queues.sends) || takeFrom(queues.receives);
  }

  private boolean takeFrom(WorkQueue queue) {
    WorkQueueEntry slot = queue.nextToReport(handlers, queues.state() == RdmaEndpoint.State.ERROR);
    if (slot == null) {
      return false;
    }
    current.copyFrom(slot);
    queue.retire();
    skipUnheard(queue);
    queues.lock.notifyAll();
    return true;
  }

  private void reportFailure() {
    Consumer<RdmaException> handler;
    String cause;
    synchronized (queues.lock) {
      handler = failureHandler;
      cause = String.valueOf(queues.cause());
      boolean isLast = !running && !hasNext(true);
      if (handler == null || failureReported || !isLast) {
        return;
      }
      failureReported = true;
    }
    handler.accept(new WrongStateException(RdmaEndpoint.State.ERROR, cause));
  }
}
