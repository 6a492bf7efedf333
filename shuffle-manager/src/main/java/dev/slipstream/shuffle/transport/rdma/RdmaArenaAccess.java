package dev.slipstream.shuffle.transport.rdma;

import dev.slipstream.common.metrics.Counter;
import dev.slipstream.rdma.RdmaEndpoint;
import dev.slipstream.rdma.RdmaException;
import dev.slipstream.rdma.ReadBatch;
import dev.slipstream.shuffle.store.arena.ArenaLayout;
import dev.slipstream.shuffle.transport.arena.ArenaAccess;
import dev.slipstream.shuffle.transport.arena.RdmaLocation;
import dev.slipstream.shuffle.transport.arena.ReadList;
import dev.slipstream.shuffle.transport.rendezvous.ConnectionKeepAlive;
import dev.slipstream.shuffle.transport.rendezvous.FileTransferClient;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.OptionalLong;
import org.jspecify.annotations.Nullable;

/** Reads a peer's arena through an RDMA endpoint, which it owns, of whichever provider. */
final class RdmaArenaAccess implements ArenaAccess {

  private static final ByteBuffer NO_KEYS = ByteBuffer.allocate(ArenaLayout.KEY_TABLE_BYTES);

  private final RdmaEndpoint endpoint;
  private final FileTransferClient files;
  private final ReadBufferPool pool;
  private final ArenaLayout layout;
  private final RdmaLocation target;
  private final Duration timeout;
  private final ConnectionKeepAlive keepAlive;
  private final Counter counter;
  private volatile ByteBuffer keyTable = NO_KEYS;

  RdmaArenaAccess(
      RdmaEndpoint endpoint,
      FileTransferClient files,
      ReadBufferPool pool,
      ArenaLayout layout,
      RdmaLocation target,
      Duration timeout,
      ConnectionKeepAlive keepAlive,
      Counter counter) {
    this.endpoint = endpoint;
    this.pool = pool;
    this.layout = layout;
    this.target = target;
    this.timeout = timeout;
    this.keepAlive = keepAlive;
    this.files = files;
    this.counter = counter;
  }

  @Override
  public ArenaLayout layout() {
    return layout;
  }

  @Override
  public Counter counter() {
    return counter;
  }

  @Override
  public FileTransferClient files() {
    return files;
  }

  @Override
  public int batchBytes() {
    return ReadBufferPool.BUFFER_BYTES;
  }

  @Override
  public PendingRead start(ReadList reads) throws IOException {
    keepAlive.noteUse();
    Transfer transfer = new Transfer(windowsOf(reads));
    transfer.readAhead();
    return transfer;
  }

  /** As many reads as fit one read buffer. */
  private static final class Window {
    final List<ReadBatch.Read> reads = new ArrayList<>();
    int bytes;
  }

  /** Cuts the ranges where a segment, and so a key, ends, and where a read buffer is full. */
  private Deque<Window> windowsOf(ReadList reads) throws IOException {
    Deque<Window> windows = new ArrayDeque<>(List.of(new Window()));
    for (ReadList.Range range : reads.within(layout)) {
      for (long offset = range.offset(); offset < range.end(); ) {
        if (windows.getLast().bytes == ReadBufferPool.BUFFER_BYTES) {
          windows.add(new Window());
        }
        Window window = windows.getLast();
        int segment = layout.segmentOf(offset);
        long end = Math.min(range.end(), (segment + 1) * layout.segmentBytes());
        int length = (int) Math.min(end - offset, ReadBufferPool.BUFFER_BYTES - window.bytes);
        long address = target.addressOf(offset, layout);
        window.reads.add(new ReadBatch.Read(address, keyOf(segment), length, range.fenced()));
        window.bytes += length;
        offset += length;
      }
    }
    return windows;
  }

  private long keyOf(int segment) throws IOException {
    if (segment == 0) {
      return target.firstKey();
    }
    OptionalLong key = ArenaLayout.segmentKey(keyTable, segment);
    if (key.isEmpty()) {
      ReadList table = new ReadList();
      table.add(ArenaLayout.KEY_TABLE_OFFSET, ArenaLayout.KEY_TABLE_BYTES);
      ByteBuffer fresh = ArenaLayout.wrap(read(table));
      keyTable = fresh;
      key = ArenaLayout.segmentKey(fresh, segment);
    }
    return key.orElseThrow(
        () ->
            new IOException(
                "the owner could not register segment "
                    + segment
                    + ", or has given it back; its log says why"));
  }

  @Override
  public void forgetSegments() {
    keyTable = NO_KEYS;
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
    private final Deque<Window> windows;
    private ReadBufferPool.@Nullable ReadBuffer lease;
    private long ticket;
    private boolean over;

    Transfer(Deque<Window> windows) {
      this.windows = windows;
    }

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

    private void post(ReadBufferPool.ReadBuffer buffer) throws IOException {
      ReadBatch batch = new ReadBatch(buffer.region());
      windows.getFirst().reads.forEach(batch::add);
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
        for (int position = 0; !windows.isEmpty(); ) {
          endpoint.await(ticket, timeout);
          int bytes = windows.remove().bytes;
          lease.copyTo(into, position, bytes);
          position += bytes;
          if (!windows.isEmpty()) {
            post(lease);
          }
        }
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
      } catch (RdmaException e) {
        // The endpoint is closed, which frees the buffer just as well.
        ticket = 0;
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
