package dev.slipstream.shuffle.transport.rdma;

import dev.slipstream.common.metrics.Counter;
import dev.slipstream.rdma.BatchRead;
import dev.slipstream.rdma.BufferPool;
import dev.slipstream.rdma.RdmaEndpoint;
import dev.slipstream.rdma.RdmaException;
import dev.slipstream.rdma.ReadBatch;
import dev.slipstream.shuffle.store.arena.ArenaLayout;
import dev.slipstream.shuffle.transport.arena.ArenaAccess;
import dev.slipstream.shuffle.transport.arena.ArenaDescriptor;
import dev.slipstream.shuffle.transport.arena.RdmaLocation;
import dev.slipstream.shuffle.transport.arena.ReadList;
import dev.slipstream.shuffle.transport.rendezvous.ConnectionKeepAlive;
import dev.slipstream.shuffle.transport.rendezvous.FileTransferClient;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.Executor;
import org.jspecify.annotations.Nullable;

/**
 * Reads a peer's arena through an RDMA endpoint, which it owns, of whichever provider.
 *
 * @param background where cancelled reads are waited for
 */
record RdmaArenaAccess(
    RdmaEndpoint endpoint,
    FileTransferClient files,
    ReadBufferPool pool,
    ArenaDescriptor offer,
    Duration timeout,
    ConnectionKeepAlive keepAlive,
    Counter counter,
    SegmentKeys keys,
    Executor background)
    implements ArenaAccess {
  private static final ReadList.Range KEY_TABLE =
      new ReadList.Range(ArenaLayout.KEY_TABLE_OFFSET, ArenaLayout.KEY_TABLE_BYTES, false);

  @Override
  public ArenaLayout layout() {
    return offer.layout();
  }

  @Override
  public int batchBytes() {
    return pool.windowBytes() / BATCHES_IN_FLIGHT;
  }

  @Override
  public boolean isRemote() {
    return true;
  }

  @Override
  public PendingRead start(ReadList reads) throws IOException {
    return new Transfer(reads, false);
  }

  /** The keys come in the same round trip. */
  @Override
  public PendingRead startLookup(ReadList reads) throws IOException {
    return new Transfer(reads, true);
  }

  private ReadBatch.Read translate(ReadList.Range range) throws IOException {
    RdmaLocation target = Objects.requireNonNull(offer.rdma());
    int segment = layout().segmentOf(range.offset());
    long key = segment == 0 ? target.firstKey() : keys.keyOf(segment);
    long address = target.addressOf(range.offset(), layout());
    return new ReadBatch.Read(address, key, range.length(), range.fenced());
  }

  @Override
  public boolean hasFailed() {
    return !endpoint.isOpen();
  }

  @Override
  public boolean isObsolete() {
    return keepAlive.hasLapsed();
  }

  @Override
  public void close() {
    files.close();
  }

  /** Reads that were posted, and where they land. */
  private record PostedReads(BufferPool.PooledBuffer buffer, BatchRead batch) {
    boolean isOver() {
      try {
        return batch.poll(Duration.ZERO);
      } catch (RdmaException e) {
        return true;
      }
    }

    void awaitAndRelease() {
      try (buffer) {
        batch.await();
      } catch (RdmaException ignored) {
        // The endpoint has failed, which frees the buffer just as well.
      }
    }
  }

  /** Holds a buffer exactly while a read may land in it. */
  private final class Transfer implements PendingRead {
    private static final long NO_KEYS = 0;

    private final List<ReadBatch.Read> reads = new ArrayList<>();
    private final int bytes;
    private final long keysVersion;
    private @Nullable PostedReads posted;
    private boolean over;

    Transfer(ReadList list, boolean withKeys) throws IOException {
      keepAlive.noteUse();
      bytes = list.bytes();
      keysVersion = withKeys ? keys.nextVersion() : NO_KEYS;
      for (ReadList.Range range : list.within(layout())) {
        reads.add(translate(range));
      }
      if (withKeys) {
        reads.add(translate(KEY_TABLE));
      }
      tryPost();
    }

    @Override
    public synchronized boolean tryPost() throws IOException {
      if (posted == null && !over) {
        var buffer = pool.leaseAhead(bytes + (keysVersion == NO_KEYS ? 0 : KEY_TABLE.length()));
        posted = buffer == null ? null : post(buffer);
      }
      return posted != null;
    }

    private PostedReads post(BufferPool.PooledBuffer buffer) throws IOException {
      ReadBatch batch = new ReadBatch(buffer);
      reads.forEach(batch::add);
      try {
        return new PostedReads(buffer, endpoint.start(batch, timeout));
      } catch (IOException e) {
        buffer.close();
        throw e;
      }
    }

    @Override
    public synchronized boolean poll(Duration patience) throws IOException {
      return posted == null || posted.batch.poll(patience);
    }

    @Override
    public synchronized void finish(byte[] into) throws IOException {
      if (over) {
        throw new IOException("the read was cancelled");
      }
      tryPost();
      over = true;
      PostedReads last = posted != null ? posted : post(pool.leaseBriefly(timeout));
      posted = null;
      try (BufferPool.PooledBuffer buffer = last.buffer) {
        last.batch.await();
        buffer.bytes().get(into, 0, bytes);
        if (keysVersion != NO_KEYS) {
          byte[] table = new byte[KEY_TABLE.length()];
          buffer.bytes().get(table);
          keys.offer(keysVersion, table);
        }
      }
    }

    /** A task that has all it wants does not wait for a silent owner. */
    @Override
    public synchronized void cancel() {
      PostedReads unwanted = posted;
      over = true;
      posted = null;
      if (unwanted != null && unwanted.isOver()) {
        unwanted.buffer.close();
      } else if (unwanted != null) {
        background.execute(unwanted::awaitAndRelease);
      }
    }
  }
}
