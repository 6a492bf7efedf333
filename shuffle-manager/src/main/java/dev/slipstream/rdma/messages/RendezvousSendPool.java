package dev.slipstream.rdma.messages;

import dev.slipstream.rdma.BufferPool;
import dev.slipstream.rdma.MemoryRegion;
import dev.slipstream.rdma.RdmaException;
import dev.slipstream.rdma.RemoteRegion;
import dev.slipstream.rdma.TimedOutException;
import dev.slipstream.rdma.messages.MessageFrame.FrameKind;
import java.io.IOException;
import java.io.InterruptedIOException;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.Future;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/** The bounded pool in which large messages wait for their receivers. Any thread may use it. */
final class RendezvousSendPool {
  private final MessageLimits limits;
  private final BufferPool pool;

  /** A message gets all its buffers at once, or two could each hold half and wait for ever. */
  private final Semaphore free;

  RendezvousSendPool(BufferPoolFactory pools, int chunks, MessageLimits limits) throws IOException {
    if (chunks <= limits.chunksFor(limits.maxMessageBytes())) {
      throw new IllegalArgumentException(chunks + " chunks cannot hold the largest message");
    }
    this.limits = limits;
    pool = pools.make(chunks, limits.chunkBytes(), MemoryRegion.Access.REMOTE_READ);
    free = new Semaphore(chunks, true);
  }

  int freeChunks() {
    return free.availablePermits();
  }

  /** Makes a message ready to be sent, and waits for room if it is large. */
  PendingMessage pack(ByteBuffer message) throws IOException {
    if (message.remaining() <= limits.payloadBytes()) {
      return new PendingMessage(FrameKind.EAGER, message, 0);
    }
    int chunks = limits.chunksFor(message.remaining());
    boolean listFits = chunks * RendezvousChunk.BYTES <= limits.payloadBytes();
    int count = listFits ? chunks : chunks + 1;
    reserve(count);
    FrameKind kind = listFits ? FrameKind.CHUNKS : FrameKind.LIST;
    PendingMessage pending = new PendingMessage(kind, message, count);
    try {
      pending.replacePayloadByItsList();
      if (!listFits) {
        pending.replacePayloadByItsList();
      }
      return pending;
    } catch (IOException | RuntimeException e) {
      pending.close();
      throw e;
    }
  }

  private void reserve(int count) throws IOException {
    long millis = limits.timeout().toMillis();
    try {
      if (!free.tryAcquire(count, millis, TimeUnit.MILLISECONDS)) {
        throw new TimedOutException(
            "of %d buffers for messages, %d were not free in %d ms"
                .formatted(pool.count(), count, millis));
      }
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
      throw new InterruptedIOException("interrupted while waiting for a message's buffers");
    }
  }

  /** A message on its way. Close it once, when its receiver has it or never will. */
  final class PendingMessage implements AutoCloseable {
    final FrameKind kind;
    ByteBuffer payload;
    @Nullable Future<?> deadline;

    private final int reserved;
    private final List<BufferPool.PooledBuffer> buffers = new ArrayList<>();

    private PendingMessage(FrameKind kind, ByteBuffer payload, int reserved) {
      this.kind = kind;
      this.payload = payload;
      this.reserved = reserved;
    }

    private void replacePayloadByItsList() throws RdmaException {
      List<RendezvousChunk> chunks = new ArrayList<>();
      for (int start = payload.position(); start < payload.limit(); ) {
        int length = Math.min(payload.limit() - start, limits.chunkBytes());
        ByteBuffer part = payload.slice(start, length);
        BufferPool.PooledBuffer buffer = Objects.requireNonNull(pool.tryLease());
        buffers.add(buffer);
        RemoteRegion remote = buffer.remote();
        int checksum = RendezvousChunk.checksumOf(part);
        chunks.add(new RendezvousChunk(remote.address(), remote.key(), length, checksum));
        buffer.bytes().put(part);
        start += length;
      }
      payload = RendezvousChunk.encode(chunks);
    }

    @Override
    public void close() {
      if (deadline != null) {
        deadline.cancel(false);
      }
      buffers.forEach(BufferPool.PooledBuffer::close);
      free.release(reserved);
    }
  }
}
