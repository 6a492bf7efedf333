package dev.slipstream.shuffle.read;

import dev.slipstream.common.metrics.Counter;
import dev.slipstream.common.metrics.FallbackKinds;
import dev.slipstream.shuffle.format.BlockRange;
import dev.slipstream.shuffle.transport.rendezvous.FileTransferClient;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.ConcurrentLinkedDeque;
import java.util.concurrent.TimeUnit;
import org.apache.spark.network.util.JavaUtils;
import org.apache.spark.util.TaskCompletionListener;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Blocks that their owners send by RDMA messages. A few requests are under way at a time, to any
 * owners. What fails before its first byte is left to Spark's fetch, at the end; what fails later
 * is taken up by it at the exact byte.
 */
final class RendezvousStreams implements SparkBlockStreams {
  private static final Logger LOG = LoggerFactory.getLogger(RendezvousStreams.class);
  private static final int REQUESTS_AT_ONCE = 8;

  /** A slice for each request, and the one that is being read. */
  static final long MAX_BUFFER_BYTES = (REQUESTS_AT_ONCE + 1L) * FileTransferClient.SLICE_BYTES;

  /** Blocks of one owner to ask for together. Each list is read as one stream. */
  static final class Order {
    private final FileTransferClient owner;
    private final Deque<List<Block>> ranges = new ArrayDeque<>();
    private long reportedBytes;

    private Order(FileTransferClient owner) {
      this.owner = owner;
    }

    /** Adds one output's blocks to the last order, and to new ones when that is full. */
    static void place(
        Deque<Order> orders, FileTransferClient owner, List<Block> blocks, boolean asOne) {
      for (List<Block> range : asOne ? List.of(blocks) : blocks.stream().map(List::of).toList()) {
        Order last = orders.peekLast();
        if (last == null
            || !last.owner.equals(owner)
            || last.ranges.size() == FileTransferClient.MAX_RANGES
            || last.reportedBytes >= FileTransferClient.SLICE_BYTES) {
          last = new Order(owner);
          orders.add(last);
        }
        last.ranges.add(range);
        last.reportedBytes += range.stream().mapToLong(Block::reportedSize).sum();
      }
    }
  }

  private record Placed(Deque<List<Block>> ranges, FileTransferClient.RemoteStream stream) {}

  private final ShuffleReadContext task;
  private final Deque<Order> unplaced;

  /** The first is being read. The task's end cancels them, from any thread. */
  private final Deque<Placed> placed = new ConcurrentLinkedDeque<>();

  private final List<Block> leftOver = new ArrayList<>();
  private @Nullable SparkBlockStreams fetch;
  private long waitedNanos;
  private String current = "";

  RendezvousStreams(ShuffleReadContext task, Deque<Order> orders) {
    this.task = task;
    unplaced = orders;
    task.context()
        .addTaskCompletionListener(
            (TaskCompletionListener) ended -> placed.forEach(each -> each.stream.cancel()));
    placeMore();
  }

  private void placeMore() {
    while (placed.size() < REQUESTS_AT_ONCE && !unplaced.isEmpty()) {
      Order order = unplaced.remove();
      List<BlockRange> ranges = order.ranges.stream().map(RendezvousStreams::rangeOf).toList();
      placed.add(
          new Placed(
              order.ranges, order.owner.open(ranges, task.context()::killTaskIfInterrupted)));
    }
  }

  private static BlockRange rangeOf(List<Block> blocks) {
    Block first = blocks.get(0);
    return new BlockRange(
        first.output(), first.partition(), blocks.get(blocks.size() - 1).partition() + 1);
  }

  @Override
  public @Nullable InputStream next() {
    for (Placed order = placed.peek(); order != null; order = placed.peek()) {
      List<Block> range = order.ranges.poll();
      if (range == null) {
        finish(order);
        continue;
      }
      current = range.get(0).id().name();
      try {
        long bytes = order.stream.nextRange();
        return new Resuming(order, range, bytes, task.encoding().decode(order.stream));
      } catch (IOException e) {
        leftOver.addAll(range);
        giveUp(order, range, e);
      }
    }
    if (fetch == null && !leftOver.isEmpty()) {
      fetch = new SparkFetchStreams(task, leftOver);
    }
    return fetch == null ? null : fetch.next();
  }

  private void finish(Placed order) {
    order.stream.cancel();
    placed.remove();
    long millisBefore = TimeUnit.NANOSECONDS.toMillis(waitedNanos);
    waitedNanos += order.stream.waitedNanos();
    task.metrics().incFetchWaitTime(TimeUnit.NANOSECONDS.toMillis(waitedNanos) - millisBefore);
    placeMore();
  }

  private void giveUp(Placed order, List<Block> range, IOException cause) {
    task.context().killTaskIfInterrupted();
    task.counters().readFellBack(FallbackKinds.LEFT_RENDEZVOUS, cause);
    LOG.warn(
        "Reading files of executor {}, from {} on, by tcp: {}",
        range.get(0).owner().executorId(),
        current,
        cause.getMessage());
    order.ranges.forEach(leftOver::addAll);
    order.ranges.clear();
  }

  @Override
  public RuntimeException damaged(IOException cause) {
    return fetch != null
        ? fetch.damaged(cause)
        : new UncheckedIOException("cannot read " + current + ": " + cause, cause);
  }

  /** One range's records. */
  private final class Resuming extends InputStream {
    private final Placed order;
    private final List<Block> range;
    private final long encodedBytes;
    private InputStream in;
    private long deliveredBytes;

    /** After a failure. One at a time, since Spark's fetch brings blocks in any order. */
    private @Nullable Deque<Block> unfetched;

    Resuming(Placed order, List<Block> range, long encodedBytes, InputStream decoded) {
      this.order = order;
      this.range = range;
      this.encodedBytes = encodedBytes;
      in = decoded;
    }

    @Override
    public int read() throws IOException {
      byte[] one = new byte[1];
      return readNBytes(one, 0, 1) == 0 ? -1 : Byte.toUnsignedInt(one[0]);
    }

    @Override
    public int read(byte[] into, int offset, int length) throws IOException {
      if (unfetched != null) {
        int count = in.read(into, offset, length);
        while (count < 0 && !unfetched.isEmpty()) {
          in.close();
          in =
              Objects.requireNonNull(
                  new SparkFetchStreams(task, List.of(unfetched.remove())).next());
          count = in.read(into, offset, length);
        }
        return count;
      }
      try {
        return readFromOwner(into, offset, length);
      } catch (IOException e) {
        giveUp(order, range, e);
        JavaUtils.closeQuietly(in);
        in = InputStream.nullInputStream();
        unfetched = new ArrayDeque<>(range);
        skipNBytes(deliveredBytes);
        return read(into, offset, length);
      }
    }

    private int readFromOwner(byte[] into, int offset, int length) throws IOException {
      int count = in.read(into, offset, length);
      if (count >= 0) {
        deliveredBytes += count;
        return count;
      }
      // A codec may have taken a failure for the end. This throws it again.
      order.stream.transferTo(OutputStream.nullOutputStream());
      task.counters().add(Counter.READ_RENDEZVOUS, encodedBytes);
      task.metrics().incRemoteBytesRead(encodedBytes);
      task.metrics().incRemoteBlocksFetched(range.size());
      return count;
    }

    @Override
    public int available() throws IOException {
      // A codec may have to read to answer, and only read() can recover from a failure.
      return task.encoding().compresses() ? 0 : in.available();
    }

    @Override
    public void close() throws IOException {
      in.close();
    }
  }
}
