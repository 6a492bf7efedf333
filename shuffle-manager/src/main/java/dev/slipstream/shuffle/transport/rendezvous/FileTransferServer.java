package dev.slipstream.shuffle.transport.rendezvous;

import dev.slipstream.rdma.messages.MessageChannel;
import dev.slipstream.rdma.messages.SerialExecutor;
import dev.slipstream.shuffle.format.BlockRange;
import java.io.DataInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.security.MessageDigest;
import java.util.concurrent.Executor;
import org.apache.spark.network.buffer.ManagedBuffer;
import org.apache.spark.network.util.JavaUtils;

/**
 * The owner's side of {@link FileTransferMessage}, for one reader. It reads a slice only when
 * asked, so a slow task holds nothing here.
 */
public final class FileTransferServer implements MessageChannel.Listener {
  private static final int MAX_REQUESTS_WAITING = 2048;
  private static final ThreadLocal<ByteBuffer> SLICE =
      ThreadLocal.withInitial(() -> ByteBuffer.allocate(FileTransferMessage.MAX_BYTES));

  private final LocalBlockProvider blocks;
  private final byte[] token;
  private final SerialExecutor serialExecutor;

  public FileTransferServer(LocalBlockProvider blocks, byte[] token, Executor threads) {
    this.blocks = blocks;
    this.token = token;
    serialExecutor = new SerialExecutor(threads);
  }

  @Override
  public void onMessage(MessageChannel channel, ByteBuffer bytes) throws IOException {
    if (!(FileTransferMessage.decode(bytes) instanceof FileTransferMessage.Request request)
        || !MessageDigest.isEqual(JavaUtils.bufferToArray(request.token()), token)) {
      throw new IOException("the request does not have this executor's token");
    }
    if (serialExecutor.size() > MAX_REQUESTS_WAITING) {
      throw new IOException("a reader has more than " + MAX_REQUESTS_WAITING + " requests waiting");
    }
    serialExecutor.add(() -> answer(channel, request));
  }

  private void answer(MessageChannel channel, FileTransferMessage.Request request) {
    FileTransferMessage answer;
    try {
      ByteBuffer slice = SLICE.get().clear().position(FileTransferMessage.HEADER_BYTES);
      slice.limit(slice.position() + request.maxBytes());
      boolean last = !channel.isOpen() || fill(slice, request);
      answer = new FileTransferMessage.Slice(request.stream(), last, slice.flip());
    } catch (Exception | Error e) {
      // The reader turns to Spark's fetch, and logs this.
      answer = new FileTransferMessage.Refusal(request.stream(), e.toString());
    }
    try {
      channel.send(answer.encode());
    } catch (IOException unsent) {
      channel.fail(unsent);
    } catch (RuntimeException | Error e) {
      // If it escaped this thread, Spark would end the executor.
      channel.fail(new IOException("cannot answer a request: " + e, e));
    }
  }

  /** Returns whether that was all. */
  private boolean fill(ByteBuffer slice, FileTransferMessage.Request request) throws IOException {
    long skip = request.skipBytes();
    for (BlockRange range : request.ranges()) {
      ManagedBuffer block = blocks.serve(range);
      try (InputStream in = block.createInputStream()) {
        long left = Math.max(0, block.size() - skip);
        int wanted = (int) Math.min(left, slice.remaining());
        in.skipNBytes(block.size() - left);
        new DataInputStream(in)
            .readFully(slice.array(), slice.arrayOffset() + slice.position(), wanted);
        slice.position(slice.position() + wanted);
        if (wanted < left) {
          return false;
        }
        skip -= block.size() - left;
      } finally {
        block.release();
      }
    }
    return true;
  }
}
