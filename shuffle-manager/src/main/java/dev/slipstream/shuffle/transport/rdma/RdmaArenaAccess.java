package dev.slipstream.shuffle.transport.rdma;

import dev.slipstream.common.metrics.Counter;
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
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.atomic.AtomicReference;
import org.jspecify.annotations.Nullable;

/**
 * Reads a peer's arena through an RDMA endpoint, which it owns, of whichever provider.
 *
 * @param keyTable the last copy of the arena's, if that is still of use
 */
record RdmaArenaAccess(
    RdmaEndpoint endpoint,
    FileTransferClient files,
    ReadBufferPool pool,
    ArenaDescriptor offer,
    Duration timeout,
    ConnectionKeepAlive keepAlive,
    Counter counter,
    AtomicReference<ByteBuffer> keyTable)
    implements ArenaAccess {
  @Override
  public ArenaLayout layout() {
    return offer.layout();
  }

  @Override
  public int batchBytes() {
    return ReadBufferPool.BUFFER_BYTES;
  }

  @Override
  public PendingRead start(ReadList reads) throws IOException {
    keepAlive.noteUse();
    RdmaLocation target = Objects.requireNonNull(offer.rdma());
    Transfer transfer = new Transfer();
    for (ReadList.Range range : reads.within(layout())) {
      long address = target.addressOf(range.offset(), layout());
      int segment = layout().segmentOf(range.offset());
      long key = segment == 0 ? target.firstKey() : keyOf(segment);
      transfer.reads.add(new ReadBatch.Read(address, key, range.length(), range.fenced()));
    }
    transfer.readAhead();
    return transfer;
  }

  private long keyOf(int segment) throws IOException {
    ByteBuffer table = keyTable.get();
    if (table == null || ArenaLayout.segmentKey(table, segment).isEmpty()) {
      ReadList reads = new ReadList();
      reads.add(ArenaLayout.KEY_TABLE_OFFSET, ArenaLayout.KEY_TABLE_BYTES);
      table = ArenaLayout.wrap(read(reads));
      keyTable.set(table);
    }
    String why = "the owner could not register segment " + segment + ", or has given it back";
    return ArenaLayout.segmentKey(table, segment).orElseThrow(() -> new IOException(why));
  }

  @Override
  public void forgetSegments() {
    keyTable.set(null);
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

  /** Holds a read buffer exactly while a read may land in it. */
  private final class Transfer implements PendingRead {
    private final List<ReadBatch.Read> reads = new ArrayList<>();
    private int bytes;
    private ReadBufferPool.@Nullable ReadBuffer lease;
    private long ticket;
    private boolean over;

    synchronized void readAhead() throws IOException {
      lease = pool.leaseAhead();
      if (lease != null) {
        try {
          post(lease);
        } catch (IOException e) {
          end();
          throw e;
        }
      }
    }

    private void post(ReadBufferPool.ReadBuffer target) throws IOException {
      ReadBatch batch = new ReadBatch(target.buffer);
      reads.forEach(batch::add);
      bytes = (int) batch.bytes();
      ticket = endpoint.post(batch, timeout);
    }

    @Override
    public synchronized void finish(byte[] into) throws IOException {
      if (over) {
        throw new IOException("the read was cancelled");
      }
      try {
        if (lease == null) {
          lease = pool.lease();
          post(lease);
        }
        endpoint.await(ticket, timeout);
        lease.buffer.bytes().get(0, into, 0, bytes);
      } finally {
        end();
      }
    }

    @Override
    public synchronized void cancel() {
      try {
        if (lease != null) {
          endpoint.await(ticket, timeout);
        }
      } catch (RdmaException ignored) {
        // The endpoint is closed, which frees the buffer just as well.
      }
      end();
    }

    private void end() {
      over = true;
      if (lease != null) {
        lease.close();
        lease = null;
      }
    }
  }
}
