package dev.slipstream.shuffle.transport.rendezvous;

import dev.slipstream.common.metrics.Counter;
import dev.slipstream.shuffle.format.BlockRange;
import dev.slipstream.shuffle.transport.Block;
import dev.slipstream.shuffle.transport.BlockTransport;
import dev.slipstream.shuffle.transport.OverlappingTransport;
import dev.slipstream.shuffle.transport.OwnerRequests;
import dev.slipstream.shuffle.transport.ReadContext;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.function.Function;
import org.apache.spark.TaskContext;
import org.jspecify.annotations.Nullable;

/** The requests that have one owner send its blocks by RDMA messages. */
public final class RendezvousRequests implements OwnerRequests {
  /** The window, the slice that is being read, and the one after it. */
  public static final long MAX_BUFFER_BYTES =
      OverlappingTransport.MAX_WINDOW_BYTES + 2L * FileTransferMessage.MAX_BYTES;

  private static final int MIN_SLICE_BYTES = 4096;

  private final TaskContext task;
  private final FileTransferClient owner;
  private final Deque<List<Block>> unrequested;

  private RendezvousRequests(TaskContext task, FileTransferClient owner, List<Block> blocks) {
    this.task = task;
    this.owner = owner;
    unrequested = new ArrayDeque<>(Block.byOutput(blocks));
  }

  public static BlockTransport transport(
      ReadContext task,
      Function<Block, FileTransferClient> owners,
      int windowBytes,
      List<Block> blocks) {
    return new OverlappingTransport(
        task,
        Counter.READ_RENDEZVOUS,
        windowBytes,
        blocks,
        owned -> new RendezvousRequests(task.context(), owners.apply(owned.get(0)), owned));
  }

  @Override
  public @Nullable OwnerRequest next() {
    List<BlockRange> ranges = new ArrayList<>();
    long bytes = 0;
    while (!unrequested.isEmpty()
        && ranges.size() < FileTransferMessage.MAX_RANGES
        && bytes < FileTransferMessage.MAX_BYTES) {
      bytes += Block.reportedSize(unrequested.getFirst());
      ranges.add(Block.rangeOf(unrequested.remove()));
    }
    // The tracker's sizes are estimates, and falling short costs one more round trip.
    long firstBytes =
        Math.min(MIN_SLICE_BYTES + bytes + bytes / 4, FileTransferMessage.MAX_SLICE_BYTES);
    return ranges.isEmpty() ? null : owner.request(ranges, (int) firstBytes, task);
  }
}
