package dev.slipstream.shuffle.transport;

import dev.slipstream.shuffle.format.VerificationException;
import dev.slipstream.shuffle.transport.OwnerRequests.OwnerRequest;
import java.io.IOException;
import java.util.Deque;
import java.util.List;
import java.util.concurrent.ConcurrentLinkedDeque;
import org.jspecify.annotations.Nullable;

/** The requests that one owner has under way for one reader, oldest first. */
final class OwnerQueue {
  private static final int MAX_REQUESTS = 4;

  final List<Block> blocks;
  final OwnerRequests requests;

  /** Whether a wait for its oldest request has run out. */
  boolean late;

  private final Deque<OwnerRequest> started = new ConcurrentLinkedDeque<>();
  private @Nullable OwnerRequest waitingForRoom;

  /** Kept until it is this owner's turn, since the reader may be inside another's block. */
  private @Nullable IOException failure;

  private int bytes;
  private boolean dropped;

  OwnerQueue(List<Block> blocks, OwnerRequests requests) {
    this.blocks = blocks;
    this.requests = requests;
  }

  /**
   * Starts the requests that fit, and returns their bytes. An owner gets at most half of the
   * window, so that one that falls silent leaves room for the others.
   *
   * @param room what is left of the window
   * @param needed whether one request must be under way, even if it does not fit
   */
  int startMore(int window, int room, boolean needed) {
    int before = bytes;
    try {
      while (failure == null && started.size() < MAX_REQUESTS) {
        OwnerRequest request = waitingForRoom != null ? waitingForRoom : requests.next();
        waitingForRoom = request;
        if (request == null) {
          break;
        }
        boolean fits =
            bytes - before + request.bytes() <= room
                && (started.isEmpty() || bytes + request.bytes() <= window / 2);
        boolean forced = needed && started.isEmpty();
        boolean underWay = (fits || forced) && request.tryStart();
        if (!underWay && !forced) {
          break;
        }
        started.add(request);
        bytes += request.bytes();
        waitingForRoom = null;
      }
    } catch (IOException e) {
      failure = e;
    }
    return bytes - before;
  }

  /** Whether the reader has an answer or a failure to wait for. */
  boolean isBusy() {
    return !started.isEmpty() || failure != null;
  }

  boolean needsRoom() {
    return waitingForRoom != null;
  }

  OwnerRequest oldest() throws IOException {
    OwnerRequest request = started.peek();
    if (request == null) {
      throw failure != null ? failure : new VerificationException("the bytes end inside a block");
    }
    return request;
  }

  /** Returns the bytes that this frees. */
  int removeOldest() {
    int freed = started.remove().bytes();
    bytes -= freed;
    return freed;
  }

  /** Gives the owner up, and returns the bytes that this frees. */
  int drop() {
    dropped = true;
    cancel();
    started.clear();
    return bytes;
  }

  boolean leaves(Block block) {
    return dropped || requests.lacks(block);
  }

  void cancel() {
    started.forEach(OwnerRequest::cancel);
  }
}
