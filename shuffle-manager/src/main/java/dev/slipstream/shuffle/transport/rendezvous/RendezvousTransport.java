package dev.slipstream.shuffle.transport.rendezvous;

import dev.slipstream.common.metrics.Counter;
import dev.slipstream.shuffle.format.BlockRange;
import dev.slipstream.shuffle.transport.Block;
import dev.slipstream.shuffle.transport.BlockTransport;
import dev.slipstream.shuffle.transport.ReadContext;
import java.io.IOException;
import java.io.InputStream;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.ConcurrentLinkedDeque;
import org.apache.spark.storage.BlockManagerId;
import org.jspecify.annotations.Nullable;

/**
 * Has owners send blocks by RDMA messages. A few requests are under way at a time, to any owners.
 */
public final class RendezvousTransport implements BlockTransport {
  private static final int REQUESTS_AT_ONCE = 8;

  /** A slice for each request, and the one that is being read. */
  public static final long MAX_BUFFER_BYTES =
      (REQUESTS_AT_ONCE + 1L) * FileTransferClient.SLICE_BYTES;

  private record Request(Deque<BlockRange> unread, FileTransferClient.RemoteStream stream) {}

  private final ReadContext task;
  private final Map<BlockManagerId, FileTransferClient> owners;
  private final Deque<List<Block>> unrequested;

  /** The first is being read. */
  private final Deque<Request> requests = new ConcurrentLinkedDeque<>();

  /** Starts at once. */
  public RendezvousTransport(
      ReadContext task, Map<BlockManagerId, FileTransferClient> owners, List<Block> blocks) {
    this.task = task;
    this.owners = owners;
    unrequested = new ArrayDeque<>(Block.byOutput(blocks));
    requestMore();
  }

  private void requestMore() {
    while (requests.size() < REQUESTS_AT_ONCE && !unrequested.isEmpty()) {
      BlockManagerId owner = unrequested.getFirst().get(0).owner();
      List<BlockRange> ranges = new ArrayList<>();
      long bytes = 0;
      do {
        bytes += Block.reportedSize(unrequested.getFirst());
        ranges.add(Block.rangeOf(unrequested.remove()));
      } while (!unrequested.isEmpty()
          && unrequested.getFirst().get(0).owner().equals(owner)
          && ranges.size() < FileTransferClient.MAX_RANGES
          && bytes < FileTransferClient.SLICE_BYTES);
      FileTransferClient client = Objects.requireNonNull(owners.get(owner));
      requests.add(
          new Request(
              new ArrayDeque<>(ranges),
              client.open(ranges, task.context()::killTaskIfInterrupted)));
    }
  }

  @Override
  public @Nullable InputStream next() throws IOException {
    for (Request request = requests.peek(); request != null; request = requests.peek()) {
      if (request.unread.poll() != null) {
        request.stream.nextRange();
        return request.stream;
      }
      request.stream.cancel();
      task.countWait(request.stream.waitedNanos());
      requests.remove();
      requestMore();
    }
    return null;
  }

  @Override
  public Counter counter() {
    return Counter.READ_RENDEZVOUS;
  }

  @Override
  public void close() {
    requests.forEach(request -> request.stream.cancel());
  }
}
