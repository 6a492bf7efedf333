package dev.slipstream.rdma.messages;

import dev.slipstream.rdma.BufferPool;
import dev.slipstream.rdma.MemoryRegion;
import dev.slipstream.rdma.RdmaEndpoint;
import dev.slipstream.rdma.WrongStateException;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ScheduledThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.LongAdder;

/**
 * What the channels of one device share: the pool that receivers read, the buffers of their frames,
 * and the threads that deliver, which end when idle. Any thread may use it.
 */
public final class MessageService implements AutoCloseable {
  /** Frames are registered for so many channels at a time, as they are needed. */
  private static final int CHANNELS_PER_POOL = 64;

  private static final long IDLE_THREAD_SECONDS = 10;

  /**
   * What has been sent from here, and what has been read.
   *
   * @param reads of chunks
   * @param acknowledgements those that had a frame of their own
   */
  public record Totals(
      long eagerMessages, long rendezvousMessages, long reads, long acknowledgements) {}

  final MessageLimits limits;
  final RendezvousSendPool sendPool;
  final RendezvousReceiver receiver;
  final ScheduledThreadPoolExecutor threads;
  final LongAdder eagerMessages = new LongAdder();
  final LongAdder rendezvousMessages = new LongAdder();
  final LongAdder acknowledgements = new LongAdder();

  private final BufferPoolFactory pools;
  private final List<BufferPool> framePools = new ArrayList<>();
  private final Set<MessageChannel> channels = ConcurrentHashMap.newKeySet();

  /**
   * Registers all that it needs for its first channels.
   *
   * @param chunks the size of the pool for large messages
   * @param threadCount how many channels deliver at once
   */
  public MessageService(BufferPoolFactory pools, MessageLimits limits, int chunks, int threadCount)
      throws IOException {
    this.pools = pools;
    this.limits = limits;
    sendPool = new RendezvousSendPool(pools, chunks, limits);
    receiver = new RendezvousReceiver(pools, threadCount, limits);
    threads = new ScheduledThreadPoolExecutor(threadCount, MessageService::newThread);
    threads.setRemoveOnCancelPolicy(true);
    threads.setKeepAliveTime(IDLE_THREAD_SECONDS, TimeUnit.SECONDS);
    threads.allowCoreThreadTimeOut(true);
    leaseFrames().close();
  }

  private static Thread newThread(Runnable work) {
    Thread thread = new Thread(work, "slipstream-messages");
    thread.setDaemon(true);
    return thread;
  }

  /**
   * Takes over an endpoint, also if this fails. Connect it afterwards, so that no message finds it
   * unprepared. It must wait by event, have {@link MessageLimits#receiveDepth}, and may still be
   * used for reads.
   */
  public synchronized MessageChannel open(RdmaEndpoint endpoint, MessageChannel.Listener listener)
      throws IOException {
    MessageChannel channel;
    try {
      if (threads.isShutdown()) {
        throw new WrongStateException(RdmaEndpoint.State.CLOSED, "the messenger is closed");
      }
      channel = new MessageChannel(this, endpoint, leaseFrames(), listener);
    } catch (IOException e) {
      endpoint.close();
      throw e;
    }
    channels.add(channel);
    channel.start();
    return channel;
  }

  private BufferPool.PooledBuffer leaseFrames() throws IOException {
    for (int index = 0; ; index++) {
      if (index == framePools.size()) {
        int bytes = (limits.receives() + 1) * limits.frameBytes();
        framePools.add(pools.make(CHANNELS_PER_POOL, bytes, MemoryRegion.Access.LOCAL_WRITE));
      }
      BufferPool.PooledBuffer frames = framePools.get(index).tryLease();
      if (frames != null) {
        return frames;
      }
    }
  }

  void forget(MessageChannel channel) {
    channels.remove(channel);
  }

  public int openChannels() {
    return channels.size();
  }

  /** The chunks that no message holds. */
  public int freeChunks() {
    return sendPool.freeChunks();
  }

  public Totals totals() {
    return new Totals(
        eagerMessages.sum(),
        rendezvousMessages.sum(),
        receiver.reads.sum(),
        acknowledgements.sum());
  }

  /** Closes every channel. */
  @Override
  public void close() {
    synchronized (this) {
      threads.shutdownNow();
    }
    channels.forEach(MessageChannel::close);
  }
}
