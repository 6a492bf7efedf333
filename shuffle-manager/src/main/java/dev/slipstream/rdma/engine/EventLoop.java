package dev.slipstream.rdma.engine;

import com.sun.jna.Platform;
import dev.slipstream.rdma.RdmaEndpoint;
import dev.slipstream.rdma.RdmaException;
import dev.slipstream.rdma.WrongStateException;
import dev.slipstream.rdma.engine.PosixPolling.PosixCalls;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.ArrayDeque;
import java.util.Arrays;
import java.util.Deque;
import java.util.function.Consumer;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * A device's one thread. It sleeps in {@code epoll_wait} until a watched descriptor is readable or
 * a task is scheduled. Any thread may call any method.
 */
public final class EventLoop implements AutoCloseable {
  /** When a task wants to run again. */
  public enum Next {
    /** When it is scheduled. */
    ON_EVENT,
    /** In a millisecond, for no event will come. */
    SOON,
    NOW
  }

  /** Work that runs on the loop's thread with no lock held, once however often it was scheduled. */
  public static final class Task {
    private final Supplier<Next> work;
    private boolean due;
    private boolean ticking;

    public Task(Supplier<Next> work) {
      this.work = work;
    }
  }

  private static final int MAX_EVENTS = 64;

  /** Only x86-64 packs {@code struct epoll_event}. */
  private static final int DATA_OFFSET = Platform.isIntel() ? 4 : 8;

  private static final int EVENT_BYTES = DATA_OFFSET + Long.BYTES;

  private final int epoll;
  private final int alarm;
  private final Consumer<Throwable> onFault;
  private final ByteBuffer events =
      WorkRequestLayout.allocate(MAX_EVENTS * EVENT_BYTES + Long.BYTES);
  private final long eventsAddress = WorkRequestLayout.addressOf(events);
  private final Deque<Task> due = new ArrayDeque<>();
  private final Deque<Task> ticking = new ArrayDeque<>();
  private final Object dispatching = new Object();
  private @Nullable Runnable[] watchers = new Runnable[0];
  private boolean sleeping;
  private boolean closed;

  private EventLoop(int epoll, int alarm, Consumer<Throwable> onFault) {
    this.onFault = onFault;
    this.epoll = epoll;
    this.alarm = alarm;
  }

  /** After a watcher or a task throws, no watcher runs any more. Tasks still do, to report that. */
  static EventLoop start(String name, Consumer<Throwable> onFault) throws RdmaException {
    int epoll = PosixCalls.epollCreate1(PosixPolling.O_CLOEXEC);
    PosixPolling.checkErrno(epoll, "create an epoll set");
    int alarm = PosixCalls.eventfd(0, PosixPolling.O_CLOEXEC | PosixPolling.O_NONBLOCK);
    EventLoop loop = new EventLoop(epoll, alarm, onFault);
    try {
      PosixPolling.checkErrno(alarm, "create an eventfd");
      loop.watch(alarm, loop::silenceAlarm);
    } catch (RdmaException e) {
      loop.closeDescriptors();
      throw e;
    }
    Thread thread = new Thread(loop::run, name);
    thread.setDaemon(true);
    thread.start();
    return loop;
  }

  /**
   * Runs the watcher whenever the descriptor is readable, and maybe once more. It must not call a
   * user's handler, since {@link #close} waits for it.
   */
  public synchronized void watch(int descriptor, Runnable watcher) throws RdmaException {
    if (closed) {
      throw new WrongStateException(RdmaEndpoint.State.CLOSED, "the device is closed");
    }
    byte[] event = new byte[EVENT_BYTES];
    ByteBuffer.wrap(event)
        .order(ByteOrder.nativeOrder())
        .putInt(0, PosixPolling.EPOLLIN)
        .putLong(DATA_OFFSET, descriptor);
    int result = PosixCalls.epollCtl(epoll, PosixPolling.EPOLL_CTL_ADD, descriptor, event);
    PosixPolling.checkErrno(result, "wait for a device");
    if (descriptor >= watchers.length) {
      watchers = Arrays.copyOf(watchers, 2 * descriptor + 1);
    }
    watchers[descriptor] = watcher;
  }

  /** Call before the descriptor is closed. */
  public synchronized void unwatch(int descriptor) {
    if (!closed && watcher(descriptor) != null) {
      PosixCalls.epollCtl(epoll, PosixPolling.EPOLL_CTL_DEL, descriptor, new byte[EVENT_BYTES]);
      watchers[descriptor] = null;
    }
  }

  private synchronized @Nullable Runnable watcher(int descriptor) {
    return !closed && descriptor >= 0 && descriptor < watchers.length ? watchers[descriptor] : null;
  }

  public synchronized void schedule(Task task) {
    if (!task.due && !closed) {
      task.due = true;
      due.add(task);
      wake();
    }
  }

  private void wake() {
    if (sleeping) {
      sleeping = false;
      PosixCalls.eventfdWrite(alarm, 1);
    }
  }

  /** Its count lands behind the events. */
  private void silenceAlarm() {
    PosixCalls.eventfdRead(alarm, eventsAddress + events.capacity() - Long.BYTES);
  }

  private void run() {
    for (; ; ) {
      int timeoutMillis;
      synchronized (this) {
        if (closed) {
          closeDescriptors();
          return;
        }
        sleeping = due.isEmpty();
        timeoutMillis = !sleeping ? 0 : ticking.isEmpty() ? -1 : 1;
      }
      int count = PosixCalls.epollWait(epoll, eventsAddress, MAX_EVENTS, timeoutMillis);
      synchronized (this) {
        sleeping = false;
      }
      try {
        dispatch(count);
        runTasks();
      } catch (RuntimeException | Error e) {
        survive(e);
      }
    }
  }

  /** Whatever escaped this thread would have Spark end the executor. */
  private void survive(Throwable fault) {
    try {
      synchronized (this) {
        IntStream.range(0, watchers.length).filter(each -> each != alarm).forEach(this::unwatch);
      }
      onFault.accept(fault);
    } catch (RuntimeException | Error again) {
      // An endpoint that has not heard of it runs into its timeout.
    }
  }

  private void dispatch(int count) {
    synchronized (dispatching) {
      for (int index = 0; index < count; index++) {
        Runnable watcher = watcher((int) events.getLong(index * EVENT_BYTES + DATA_OFFSET));
        if (watcher != null) {
          watcher.run();
        }
      }
    }
  }

  /** Runs what is due now, once, so that no task keeps the descriptors from being looked at. */
  private void runTasks() {
    for (Task task = ticking.poll(); task != null; task = ticking.poll()) {
      task.ticking = false;
      schedule(task);
    }
    for (int left = dueCount(); left > 0; left--) {
      Task task = takeDue();
      Next next = task.work.get();
      if (next == Next.NOW) {
        schedule(task);
      } else if (next == Next.SOON && !task.ticking) {
        task.ticking = true;
        ticking.add(task);
      }
    }
  }

  private synchronized int dueCount() {
    return due.size();
  }

  private synchronized Task takeDue() {
    Task task = due.remove();
    task.due = false;
    return task;
  }

  private void closeDescriptors() {
    PosixCalls.close(alarm);
    PosixCalls.close(epoll);
  }

  /** No watcher runs after this. A task still may, so tasks check what they touch. */
  @Override
  public void close() {
    synchronized (dispatching) {
      synchronized (this) {
        closed = true;
        wake();
      }
    }
  }
}
