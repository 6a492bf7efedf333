package dev.slipstream.shuffle.transport.rendezvous;

import dev.slipstream.common.metrics.Counter;
import dev.slipstream.shuffle.format.BlockRange;
import dev.slipstream.shuffle.transport.Block;
import dev.slipstream.shuffle.transport.BlockTransport;
import dev.slipstream.shuffle.transport.ReadContext;
import java.io.InputStream;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/** Has owners send blocks by RDMA messages, with a few requests under way at a time. */
public final class RendezvousTransport implements BlockTransport {
  private static final int REQUESTS_AT_ONCE = 8;

  /** A slice for each request, and the one that is being read. */
  public static final long MAX_BUFFER_BYTES =
      (REQUESTS_AT_ONCE + 1L) * FileTransferMessage.MAX_BYTES;

  private final ReadContext task;
  private final Function<Block, FileTransferClient> owners;
  private final Deque<List<Block>> unrequested;
  private final Deque<InputStream> requested = new ArrayDeque<>();

  /** Starts at once. */
  public RendezvousTransport(
      ReadContext task, Function<Block, FileTransferClient> owners, List<Block> blocks) {
    this.task = task;
    this.owners = owners;
    unrequested = new ArrayDeque<>(Block.byOutput(blocks));
    requestMore();
  }

  private void requestMore() {
    while (requested.size() < REQUESTS_AT_ONCE && !unrequested.isEmpty()) {
      Block first = unrequested.getFirst().get(0);
      List<BlockRange> ranges = new ArrayList<>();
      long bytes = 0;
      while (!unrequested.isEmpty()
          && unrequested.getFirst().get(0).owner().equals(first.owner())
          && ranges.size() < FileTransferMessage.MAX_RANGES
          && bytes < FileTransferMessage.MAX_BYTES) {
        bytes += Block.reportedSize(unrequested.getFirst());
        ranges.add(Block.rangeOf(unrequested.remove()));
      }
      requested.add(owners.apply(first).open(ranges, task));
    }
  }

  @Override
  public @Nullable InputStream next() {
    requestMore();
    return requested.poll();
  }

  @Override
  public Counter counter() {
    return Counter.READ_RENDEZVOUS;
  }
}
