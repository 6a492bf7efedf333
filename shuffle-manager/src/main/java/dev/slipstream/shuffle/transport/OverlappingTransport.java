package dev.slipstream.shuffle.transport;

import dev.slipstream.common.metrics.Counter;
import dev.slipstream.shuffle.format.ChunkedInputStream;
import dev.slipstream.shuffle.transport.OwnerRequests.OwnerRequest;
import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.Function;
import org.apache.spark.storage.BlockManagerId;
import org.jspecify.annotations.Nullable;

/**
 * Has requests under way to many owners at once, within one bound on their bytes, so that round
 * trips overlap and a silent owner holds up no other. One owner's blocks come in the order of their
 * list, and owners take turns between blocks. It starts with the first {@link #next}.
 *
 * <p>A block is handed out in one piece, so an owner that falls silent inside one that the task has
 * begun does hold up the rest, until its deadline.
 */
public final class OverlappingTransport implements BlockTransport {
  /**
   * It covers a round trip of 2 ms at 2 GB/s, which few tasks deserialize. More would only pin
   * memory.
   */
  public static final int MAX_WINDOW_BYTES = 4 << 20;

  /** How long one owner is waited for before the others are looked at. */
  private static final Duration PATIENCE = Duration.ofNanos(900_000);

  private final ReadContext task;
  private final Counter counter;
  private final int window;
  private final Map<BlockManagerId, OwnerQueue> owners = new HashMap<>();

  /** Those with an answer to come, the one that was asked first at the front. */
  private final Deque<OwnerQueue> busy = new ArrayDeque<>();

  /** Those that wait for room in the window. */
  private final Deque<OwnerQueue> idle = new ArrayDeque<>();

  /** The one that is being read, which is in neither list. */
  private @Nullable OwnerQueue current;

  private int bytesInFlight;
  private volatile boolean closed;

  /** Asks the owners in the order in which the list first names them. */
  public OverlappingTransport(
      ReadContext task,
      Counter counter,
      int windowBytes,
      List<Block> blocks,
      Function<List<Block>, OwnerRequests> requests) {
    this.task = task;
    this.counter = counter;
    window = windowBytes;
    for (List<Block> owned : Block.groupedBy(blocks, Block::owner)) {
      OwnerQueue owner = new OwnerQueue(owned, requests.apply(owned));
      owners.put(owned.get(0).owner(), owner);
      idle.add(owner);
    }
  }

  @Override
  public @Nullable InputStream next() throws IOException {
    long startNanos = System.nanoTime();
    try {
      if (current != null) {
        enqueue(current);
        current = null;
      }
      startIdleOwners();
      return busy.isEmpty() ? null : new OwnerTurn(awaitAny());
    } finally {
      task.countWait(System.nanoTime() - startNanos);
    }
  }

  private void enqueue(OwnerQueue owner) {
    if (owner.isBusy()) {
      busy.add(owner);
    } else if (owner.needsRoom()) {
      idle.add(owner);
    }
  }

  private void startIdleOwners() {
    while (!idle.isEmpty()) {
      OwnerQueue owner = idle.getFirst();
      startMore(owner, bytesInFlight == 0);
      if (!owner.isBusy() && owner.needsRoom()) {
        return;
      }
      enqueue(idle.remove());
    }
  }

  private void startMore(OwnerQueue owner, boolean needed) {
    bytesInFlight += owner.startMore(window, window - bytesInFlight, needed);
    if (closed) {
      // The task ended while another thread, such as a script's feeder, was reading.
      owner.cancel();
    }
  }

  /** Each pass waits for one owner only, and for one that is late only if all are. */
  private OwnerQueue awaitAny() throws IOException {
    for (boolean allLate = false; ; allLate = true) {
      boolean hasWaited = false;
      for (int left = busy.size(); left > 0; left--) {
        OwnerQueue owner = busy.remove();
        current = owner;
        boolean waits = !hasWaited && (allLate || !owner.late);
        owner.late = !owner.oldest().isAnswered(waits ? PATIENCE : Duration.ZERO);
        if (!owner.late) {
          return owner;
        }
        hasWaited |= waits;
        busy.add(owner);
      }
      task.context().killTaskIfInterrupted();
    }
  }

  @Override
  public Counter counter() {
    return counter;
  }

  @Override
  public @Nullable List<Block> dropOwner() {
    OwnerQueue owner = current;
    if (owner == null) {
      return null;
    }
    current = null;
    bytesInFlight -= owner.drop();
    return owner.blocks;
  }

  @Override
  public boolean leaves(Block block) {
    return Objects.requireNonNull(owners.get(block.owner())).leaves(block);
  }

  @Override
  public void close() {
    closed = true;
    owners.values().forEach(OwnerQueue::cancel);
  }

  /** One owner's answers, up to the first that ends with a block. */
  private final class OwnerTurn extends ChunkedInputStream {
    private final OwnerQueue owner;
    private boolean over;

    OwnerTurn(OwnerQueue owner) {
      this.owner = owner;
    }

    @Override
    protected @Nullable ByteBuffer nextChunk() throws IOException {
      if (over) {
        return null;
      }
      long startNanos = System.nanoTime();
      try {
        OwnerRequest request = owner.oldest();
        ByteBuffer frames = request.take();
        if (!request.hasMore()) {
          over = !request.endsInsideBlock();
          bytesInFlight -= owner.removeOldest();
          // Now, so that they are under way while these frames are deserialized.
          startMore(owner, !over);
          startIdleOwners();
        }
        return frames;
      } finally {
        task.countWait(System.nanoTime() - startNanos);
      }
    }
  }
}
