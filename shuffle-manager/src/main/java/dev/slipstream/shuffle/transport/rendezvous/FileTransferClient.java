package dev.slipstream.shuffle.transport.rendezvous;

import dev.slipstream.rdma.RdmaEndpoint;
import dev.slipstream.rdma.messages.MessageChannel;
import dev.slipstream.rdma.messages.MessageService;
import dev.slipstream.shuffle.format.BlockRange;
import dev.slipstream.shuffle.format.ChunkedInputStream;
import dev.slipstream.shuffle.transport.ReadContext;
import java.io.IOException;
import java.io.InputStream;
import java.io.InterruptedIOException;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.atomic.AtomicLong;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The reader's side of {@link FileTransferMessage}, for one owner. All tasks share it. */
public final class FileTransferClient implements MessageChannel.Listener {
  private static final Logger LOG = LoggerFactory.getLogger(FileTransferClient.class);
  private static final long KILL_CHECK_MILLIS = 100;

  private final ByteBuffer token;
  private final Duration timeout;
  private final ConnectionKeepAlive keepAlive;
  private final Runnable onClose;
  private final MessageChannel channel;
  private final AtomicLong lastId = new AtomicLong();
  private final Map<Long, CompletableFuture<FileTransferMessage>> awaited =
      new ConcurrentHashMap<>();
  private volatile long heardNanos = System.nanoTime();

  /** Takes over the endpoint, also if this fails. */
  public FileTransferClient(
      MessageService messageService,
      RdmaEndpoint endpoint,
      byte[] token,
      Duration timeout,
      ConnectionKeepAlive keepAlive,
      Runnable onClose)
      throws IOException {
    this.token = ByteBuffer.wrap(token);
    this.timeout = timeout;
    this.keepAlive = keepAlive;
    this.onClose = onClose;
    channel = messageService.open(endpoint, this);
  }

  /** Asks for blocks, and does not wait for them. A failure shows when the stream is read. */
  public InputStream open(List<BlockRange> ranges, ReadContext task) {
    return new RemoteStream(ranges, task);
  }

  @Override
  public void onMessage(MessageChannel from, ByteBuffer bytes) throws IOException {
    heardNanos = System.nanoTime();
    FileTransferMessage message = FileTransferMessage.decode(bytes);
    CompletableFuture<FileTransferMessage> answer = awaited.remove(message.stream());
    if (answer != null) {
      answer.complete(message);
    }
  }

  @Override
  public void onClose(IOException cause) {
    if (!keepAlive.hasLapsed()) {
      LOG.info("An RDMA connection has ended: {}", cause.getMessage());
    }
    awaited.values().forEach(answer -> answer.completeExceptionally(cause));
    onClose.run();
  }

  public void close() {
    channel.close();
  }

  /** The frames of some ranges, with the next slice on its way while this one is read. */
  private final class RemoteStream extends ChunkedInputStream {
    private final long id = lastId.incrementAndGet();
    private final List<BlockRange> ranges;
    private final ReadContext task;
    private @Nullable CompletableFuture<FileTransferMessage> next;
    private long receivedBytes;

    private RemoteStream(List<BlockRange> ranges, ReadContext task) {
      this.ranges = ranges;
      this.task = task;
      next = askForSlice();
    }

    private CompletableFuture<FileTransferMessage> askForSlice() {
      CompletableFuture<FileTransferMessage> answer = new CompletableFuture<>();
      awaited.put(id, answer);
      keepAlive.noteUse();
      try {
        channel.send(new FileTransferMessage.Request(id, token, receivedBytes, ranges).encode());
      } catch (IOException e) {
        awaited.remove(id);
        answer.completeExceptionally(e);
      }
      return answer;
    }

    @Override
    protected @Nullable ByteBuffer nextChunk() throws IOException {
      if (next == null) {
        return null;
      }
      FileTransferMessage answer = await(next);
      if (!(answer instanceof FileTransferMessage.Slice slice) || !slice.bytes().hasRemaining()) {
        throw new IOException(
            answer instanceof FileTransferMessage.Refusal refusal
                ? "the owner refused: " + refusal.reason()
                : "the owner answered with no bytes");
      }
      receivedBytes += slice.bytes().remaining();
      next = slice.last() ? null : askForSlice();
      return slice.bytes();
    }

    /** The owner answers in turn, so it is late only if it has answered nobody here. */
    private FileTransferMessage await(CompletableFuture<FileTransferMessage> answer)
        throws IOException {
      long startNanos = System.nanoTime();
      try {
        while (true) {
          try {
            return answer.get(KILL_CHECK_MILLIS, TimeUnit.MILLISECONDS);
          } catch (TimeoutException e) {
            task.context().killTaskIfInterrupted();
            long nowNanos = System.nanoTime();
            if (Math.min(nowNanos - startNanos, nowNanos - heardNanos) > timeout.toNanos()) {
              throw channel.fail(
                  new IOException("the owner sent nothing in " + timeout.toMillis() + " ms"));
            }
          }
        }
      } catch (ExecutionException e) {
        throw new IOException(Objects.requireNonNull(e.getCause()).getMessage(), e);
      } catch (InterruptedException e) {
        Thread.currentThread().interrupt();
        throw new InterruptedIOException("interrupted while waiting for the owner");
      } finally {
        task.countWait(System.nanoTime() - startNanos);
      }
    }
  }
}
