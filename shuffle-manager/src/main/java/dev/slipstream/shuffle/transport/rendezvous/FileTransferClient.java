package dev.slipstream.shuffle.transport.rendezvous;

import dev.slipstream.rdma.RdmaEndpoint;
import dev.slipstream.rdma.messages.MessageChannel;
import dev.slipstream.rdma.messages.MessageService;
import dev.slipstream.rdma.messages.SerialExecutor;
import dev.slipstream.shuffle.format.BlockRange;
import dev.slipstream.shuffle.transport.OwnerRequests.OwnerRequest;
import java.io.IOException;
import java.io.InterruptedIOException;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Executor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.atomic.AtomicLong;
import org.apache.spark.TaskContext;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The reader's side of {@link FileTransferMessage}, for one owner. All tasks share it. */
public final class FileTransferClient implements MessageChannel.Listener {
  private static final Logger LOG = LoggerFactory.getLogger(FileTransferClient.class);
  private static final Duration KILL_CHECK = Duration.ofMillis(100);

  private final ByteBuffer token;
  private final Duration timeout;
  private final ConnectionKeepAlive keepAlive;
  private final Runnable onClose;

  /** A send may wait for the owner, and the task has other owners to ask. */
  private final SerialExecutor sends;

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
      Executor senders,
      Runnable onClose)
      throws IOException {
    this.token = ByteBuffer.wrap(token);
    this.timeout = timeout;
    this.keepAlive = keepAlive;
    this.onClose = onClose;
    sends = new SerialExecutor(senders);
    channel = messageService.open(endpoint, this);
  }

  /**
   * The request for some blocks, which comes in slices.
   *
   * @param firstBytes the most that the first slice may have; the others are as large as can be
   */
  public OwnerRequest request(List<BlockRange> ranges, int firstBytes, TaskContext task) {
    return new SliceRequest(ranges, firstBytes, task);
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
  private final class SliceRequest implements OwnerRequest {
    private final long id = lastId.incrementAndGet();
    private final List<BlockRange> ranges;
    private final int firstBytes;
    private final TaskContext task;
    private CompletableFuture<FileTransferMessage> answer = new CompletableFuture<>();

    /** When the last request left. Until then the send has its own deadlines. */
    private CompletableFuture<Long> sentNanos = new CompletableFuture<>();

    private long receivedBytes;
    private boolean hasMore = true;

    private SliceRequest(List<BlockRange> ranges, int firstBytes, TaskContext task) {
      this.ranges = ranges;
      this.firstBytes = firstBytes;
      this.task = task;
    }

    @Override
    public int bytes() {
      return firstBytes;
    }

    @Override
    public boolean tryStart() {
      askForSlice(firstBytes);
      return true;
    }

    private void askForSlice(int maxBytes) {
      CompletableFuture<FileTransferMessage> next = new CompletableFuture<>();
      CompletableFuture<Long> sent = new CompletableFuture<>();
      answer = next;
      sentNanos = sent;
      awaited.put(id, next);
      keepAlive.noteUse();
      var request = new FileTransferMessage.Request(id, token, receivedBytes, maxBytes, ranges);
      sends.add(
          () -> {
            try {
              channel.send(request.encode());
              sent.complete(System.nanoTime());
            } catch (IOException | RuntimeException | Error e) {
              awaited.remove(id);
              next.completeExceptionally(e);
            }
          });
    }

    /** The owner answers in turn, so it is late only if it has answered nobody here. */
    @Override
    public boolean isAnswered(Duration patience) throws IOException {
      try {
        answer.get(patience.toNanos(), TimeUnit.NANOSECONDS);
        return true;
      } catch (TimeoutException e) {
        long nowNanos = System.nanoTime();
        if (Math.min(nowNanos - sentNanos.getNow(nowNanos), nowNanos - heardNanos)
            > timeout.toNanos()) {
          throw channel.fail(
              new IOException("the owner sent nothing in " + timeout.toMillis() + " ms"));
        }
        return false;
      } catch (ExecutionException e) {
        throw new IOException(Objects.requireNonNull(e.getCause()).getMessage(), e);
      } catch (InterruptedException e) {
        Thread.currentThread().interrupt();
        throw new InterruptedIOException("interrupted while waiting for the owner");
      }
    }

    @Override
    public ByteBuffer take() throws IOException {
      while (!isAnswered(KILL_CHECK)) {
        task.killTaskIfInterrupted();
      }
      FileTransferMessage message = answer.join();
      if (!(message instanceof FileTransferMessage.Slice slice) || !slice.bytes().hasRemaining()) {
        throw new IOException(
            message instanceof FileTransferMessage.Refusal refusal
                ? "the owner refused: " + refusal.reason()
                : "the owner answered with no bytes");
      }
      receivedBytes += slice.bytes().remaining();
      hasMore = !slice.last();
      if (hasMore) {
        askForSlice(FileTransferMessage.MAX_SLICE_BYTES);
      }
      return slice.bytes();
    }

    @Override
    public boolean hasMore() {
      return hasMore;
    }
  }
}
