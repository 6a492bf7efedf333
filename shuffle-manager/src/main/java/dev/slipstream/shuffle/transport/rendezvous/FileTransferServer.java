package dev.slipstream.shuffle.transport.rendezvous;

import dev.slipstream.rdma.messages.MessageChannel;
import dev.slipstream.rdma.messages.SerialExecutor;
import dev.slipstream.shuffle.format.BlockRange;
import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.security.MessageDigest;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Executor;
import org.apache.spark.network.buffer.ManagedBuffer;
import org.apache.spark.network.util.JavaUtils;
import org.jspecify.annotations.Nullable;

/**
 * The owner's side of {@link FileTransferMessage}, for one reader. It reads a slice only when
 * asked, so a slow task holds an open file here, and none of the pool.
 */
public final class FileTransferServer implements MessageChannel.Listener {
  /** Of one reader, both open and waiting. */
  static final int MAX_STREAMS = 1024;

  private static final ThreadLocal<ByteBuffer> SLICE =
      ThreadLocal.withInitial(() -> ByteBuffer.allocate(FileTransferMessage.MAX_BYTES));

  private final LocalBlockProvider blocks;
  private final byte[] token;
  private final SerialExecutor serialExecutor;

  /** Whoever removes one closes it, or puts it back. */
  private final Map<Long, ServedStream> paused = new ConcurrentHashMap<>();

  private volatile boolean closed;

  public FileTransferServer(LocalBlockProvider blocks, byte[] token, Executor threads) {
    this.blocks = blocks;
    this.token = token;
    serialExecutor = new SerialExecutor(threads);
  }

  @Override
  public void onMessage(MessageChannel channel, ByteBuffer bytes) throws IOException {
    FileTransferMessage message = FileTransferMessage.decode(bytes);
    if (message instanceof FileTransferMessage.Open open
        && !MessageDigest.isEqual(JavaUtils.bufferToArray(open.token()), token)) {
      throw new IOException("the request does not have this executor's token");
    }
    // A stream may have a request and its cancellation waiting.
    if (serialExecutor.size() > 2 * MAX_STREAMS) {
      throw new IOException("a reader has more than " + 2 * MAX_STREAMS + " requests waiting");
    }
    serialExecutor.add(() -> answer(channel, message));
  }

  private void answer(MessageChannel channel, FileTransferMessage message) {
    long id = message.stream();
    try {
      if (closed) {
        return;
      }
      if (message instanceof FileTransferMessage.More) {
        sendSlice(channel, id, paused.remove(id));
        return;
      }
      drop(id);
      if (message instanceof FileTransferMessage.Open open) {
        sendSlice(
            channel, id, paused.size() < MAX_STREAMS ? new ServedStream(open.ranges()) : null);
      }
    } catch (Exception | OutOfMemoryError e) {
      // The reader turns to Spark's fetch, and logs this.
      drop(id);
      try {
        channel.send(new FileTransferMessage.Refusal(id, e.toString()).encode());
      } catch (IOException unsent) {
        channel.fail(unsent);
      }
    }
  }

  private void sendSlice(MessageChannel channel, long id, @Nullable ServedStream stream)
      throws IOException {
    if (stream == null) {
      throw new IOException("the stream is not open; a reader may have " + MAX_STREAMS);
    }
    ByteBuffer slice = SLICE.get().clear().position(FileTransferMessage.HEADER_BYTES);
    boolean last = true;
    try {
      last = stream.fill(slice);
    } finally {
      if (last) {
        stream.release();
      } else {
        paused.put(id, stream);
      }
    }
    if (closed) {
      drop(id);
    }
    channel.send(new FileTransferMessage.Slice(id, last, slice.flip()).encode());
  }

  private void drop(long id) {
    ServedStream stream = paused.remove(id);
    if (stream != null) {
      stream.release();
    }
  }

  @Override
  public void onClose(IOException cause) {
    closed = true;
    paused.keySet().forEach(this::drop);
  }

  private final class ServedStream {
    private final Deque<BlockRange> unopened;
    private @Nullable ManagedBuffer block;
    private InputStream in = InputStream.nullInputStream();
    private long leftBytes;

    ServedStream(List<BlockRange> ranges) {
      unopened = new ArrayDeque<>(ranges);
    }

    /** Returns whether that was all. */
    boolean fill(ByteBuffer slice) throws IOException {
      while (slice.remaining() > Long.BYTES && (leftBytes > 0 || !unopened.isEmpty())) {
        if (leftBytes == 0) {
          release();
          block = blocks.serve(unopened.remove());
          in = block.createInputStream();
          leftBytes = block.size();
          slice.putLong(leftBytes);
        }
        int wanted = (int) Math.min(leftBytes, slice.remaining());
        if (in.readNBytes(slice.array(), slice.arrayOffset() + slice.position(), wanted) < wanted) {
          throw new IOException("a block is shorter than its index says");
        }
        slice.position(slice.position() + wanted);
        leftBytes -= wanted;
      }
      return leftBytes == 0 && unopened.isEmpty();
    }

    void release() {
      JavaUtils.closeQuietly(in);
      if (block != null) {
        block.release();
        block = null;
      }
    }
  }
}
