package dev.slipstream.shuffle.transport.rendezvous;

import dev.slipstream.rdma.RdmaEndpoint;
import dev.slipstream.rdma.messages.MessageChannel;
import dev.slipstream.rdma.messages.MessageService;
import dev.slipstream.shuffle.format.BlockRange;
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
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The reader's side of {@link FileTransferMessage}, for one owner. All tasks share it. */
public final class FileTransferClient implements MessageChannel.Listener {
  /** The most ranges in one {@link #open}. */
  public static final int MAX_RANGES = FileTransferMessage.MAX_RANGES;

  /** How much of a stream comes at a time. */
  public static final int SLICE_BYTES = FileTransferMessage.MAX_BYTES;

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

  /**
   * Asks for blocks, and does not wait for them. A failure shows when the stream is read.
   *
   * @param killCheck throws if the task has been killed
   */
  public RemoteStream open(List<BlockRange> ranges, Runnable killCheck) {
    long id = lastId.incrementAndGet();
    return new RemoteStream(id, ask(new FileTransferMessage.Open(id, token, ranges)), killCheck);
  }

  private CompletableFuture<FileTransferMessage> ask(FileTransferMessage request) {
    CompletableFuture<FileTransferMessage> answer = new CompletableFuture<>();
    awaited.put(request.stream(), answer);
    keepAlive.noteUse();
    try {
      channel.send(request.encode());
    } catch (IOException e) {
      awaited.remove(request.stream());
      answer.completeExceptionally(e);
    }
    return answer;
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

  /**
   * The ranges of one request, with the next slice on its way while this one is read. As a stream
   * it ends where the current range does, and never early: a failure is thrown, again and again.
   */
  public final class RemoteStream extends InputStream {
    private final long id;
    private final Runnable killCheck;
    private CompletableFuture<FileTransferMessage> next;
    private ByteBuffer slice = ByteBuffer.allocate(0);
    private long leftBytes;
    private long waitedNanos;
    private volatile boolean ended;

    private RemoteStream(
        long id, CompletableFuture<FileTransferMessage> first, Runnable killCheck) {
      this.id = id;
      this.killCheck = killCheck;
      next = first;
    }

    /** Moves to the next range, once the last has been read to its end, and returns its size. */
    public long nextRange() throws IOException {
      refill();
      long bytes = slice.remaining() < Long.BYTES ? 0 : slice.getLong();
      if (bytes <= 0) {
        throw new IOException("the owner has no bytes for a block that the tracker lists");
      }
      leftBytes = bytes;
      return bytes;
    }

    @Override
    public int read() throws IOException {
      byte[] one = new byte[1];
      return read(one, 0, 1) < 0 ? -1 : Byte.toUnsignedInt(one[0]);
    }

    @Override
    public int read(byte[] into, int offset, int length) throws IOException {
      if (length == 0 || leftBytes == 0) {
        return length == 0 ? 0 : -1;
      }

      refill();
      int count = (int) Math.min(leftBytes, Math.min(length, slice.remaining()));
      slice.get(into, offset, count);
      leftBytes -= count;
      return count;
    }

    private void refill() throws IOException {
      if (slice.hasRemaining()) {
        return;
      }
      if (ended) {
        throw new IOException("the stream has ended before its blocks");
      }
      FileTransferMessage answer = await();
      if (!(answer instanceof FileTransferMessage.Slice part) || !part.bytes().hasRemaining()) {
        throw new IOException(
            answer instanceof FileTransferMessage.Refusal refusal
                ? "the owner refused: " + refusal.reason()
                : "the owner answered with no bytes");
      }
      slice = part.bytes();
      if (part.last()) {
        ended = true;
      } else {
        next = ask(new FileTransferMessage.More(id));
      }
    }

    /** The owner answers in turn, so it is late only if it has answered nobody here. */
    private FileTransferMessage await() throws IOException {
      long startNanos = System.nanoTime();
      try {
        while (true) {
          try {
            return next.get(KILL_CHECK_MILLIS, TimeUnit.MILLISECONDS);
          } catch (TimeoutException e) {
            killCheck.run();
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
        waitedNanos += System.nanoTime() - startNanos;
      }
    }

    public long waitedNanos() {
      return waitedNanos;
    }

    /** Lets the owner close what it has not sent yet. Any thread may call this, at any time. */
    public void cancel() {
      if (!ended) {
        ended = true;
        CompletableFuture<FileTransferMessage> answer = awaited.remove(id);
        if (answer != null) {
          answer.completeExceptionally(new IOException("the read was cancelled"));
        }
        try {
          channel.send(new FileTransferMessage.Cancel(id).encode());
        } catch (IOException e) {
          // The owner drops a connection's streams with it.
          channel.fail(e);
        }
      }
    }
  }
}
