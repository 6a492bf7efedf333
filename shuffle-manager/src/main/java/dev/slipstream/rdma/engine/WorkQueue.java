package dev.slipstream.rdma.engine;

import com.sun.jna.Pointer;
import dev.slipstream.rdma.Completion;
import dev.slipstream.rdma.EndpointOptions;
import dev.slipstream.rdma.MemoryRegion;
import dev.slipstream.rdma.RdmaException;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.function.LongConsumer;
import org.jspecify.annotations.Nullable;

/**
 * The send or the receive queue of an endpoint: a ring, in which requests pass four marks in order.
 *
 * <pre>
 *   retired   &lt;=   completed   &lt;=   issued   &lt;=   posted
 *        for handlers    in the device     held back
 * </pre>
 *
 * The ring is what makes providers alike. It holds back what a provider cannot take yet, and puts
 * completions back in order. The endpoint's lock guards it.
 */
final class WorkQueue {
  private static final Pointer MEMORY = new Pointer(0);

  private final boolean receives;
  private final long firstId;
  private final int depth;
  private final int pieces;
  private final int stride;
  private final ByteBuffer records;
  private final long address;
  private final WorkQueueEntry[] slots;
  private final @Nullable NativeRegion[] regions;
  private long posted;
  private long issued;
  private long completed;
  private long retired;
  private int inDevice;
  private int unsignalledRun;

  WorkQueue(int endpoint, boolean receives, EndpointOptions options) {
    this.receives = receives;
    firstId = ((long) endpoint << Integer.SIZE) | (receives ? WorkRequestLayout.ID_RECEIVE : 0);
    depth = receives ? options.receiveDepth() : options.sendDepth();
    pieces = options.pieces();
    int inlineWords = (options.inlineBytes() + Long.BYTES - 1) / Long.BYTES;
    stride =
        WorkRequestLayout.PIECES
            + Math.max(pieces * WorkRequestLayout.PIECE_BYTES, inlineWords * Long.BYTES);
    records = WorkRequestLayout.allocate(Math.max(depth, 1) * stride);
    address = WorkRequestLayout.addressOf(records);
    slots = new WorkQueueEntry[depth];
    Arrays.setAll(slots, index -> new WorkQueueEntry());
    regions = new NativeRegion[depth * pieces];
  }

  int depth() {
    return depth;
  }

  int room() {
    return depth - (int) (posted - retired);
  }

  long posted() {
    return posted;
  }

  long completed() {
    return completed;
  }

  long retired() {
    return retired;
  }

  /** How many completions are still to come, where every request has one. */
  int inDevice() {
    return inDevice;
  }

  private int indexOf(long sequence) {
    return (int) (sequence % depth);
  }

  /** Takes the next place. The calls that follow fill it in. */
  WorkQueueEntry add(
      Completion.Kind kind, long tag, long remoteAddress, long remoteKey, int length) {
    int index = indexOf(posted++);
    int start = index * stride;
    records
        .putLong(start + WorkRequestLayout.ID, firstId | index)
        .putLong(start + WorkRequestLayout.REMOTE_ADDRESS, remoteAddress)
        .putLong(start + WorkRequestLayout.REMOTE_KEY, remoteKey)
        .putInt(start + WorkRequestLayout.OPERATION, WorkRequestLayout.operation(kind))
        .putInt(start + WorkRequestLayout.FLAGS, 0)
        .putInt(start + WorkRequestLayout.LENGTH, length)
        .putInt(start + WorkRequestLayout.COUNT, 0);
    Arrays.fill(regions, index * pieces, (index + 1) * pieces, null);
    slots[index].reset(kind, tag, length);
    return slots[index];
  }

  private int last() {
    return indexOf(posted - 1) * stride;
  }

  private void addFlag(int flag) {
    records.putInt(
        last() + WorkRequestLayout.FLAGS, records.getInt(last() + WorkRequestLayout.FLAGS) | flag);
  }

  void addPiece(NativeRegion region, long pieceAddress, int length) {
    int piece = records.getInt(last() + WorkRequestLayout.COUNT);
    int start = last() + WorkRequestLayout.PIECES + piece * WorkRequestLayout.PIECE_BYTES;
    records
        .putInt(last() + WorkRequestLayout.COUNT, piece + 1)
        .putLong(start, pieceAddress)
        .putLong(start + Long.BYTES, region.registration.localKey())
        .putLong(start + 2 * Long.BYTES, length);
    regions[indexOf(posted - 1) * pieces + piece] = region;
  }

  void addInline(byte[] data, int length) {
    records.put(last() + WorkRequestLayout.PIECES, data, 0, length);
    addFlag(WorkRequestLayout.FLAG_INLINE);
  }

  void addImmediate(int immediate) {
    records.putInt(last() + WorkRequestLayout.IMMEDIATE, immediate);
    addFlag(WorkRequestLayout.FLAG_IMMEDIATE);
  }

  void addOperands(long operand, long expected) {
    records
        .putLong(last() + WorkRequestLayout.OPERAND, operand)
        .putLong(last() + WorkRequestLayout.EXPECTED, expected);
  }

  /** Ends a request. Half a queue of unsignalled ones gets a signal, or it could never empty. */
  void seal(boolean signalled, boolean fenced) {
    slots[indexOf(posted - 1)].fenced = fenced;
    boolean signals = signalled || ++unsignalledRun >= half();
    if (signals) {
      unsignalledRun = 0;
    }
    addFlag(
        (signals ? WorkRequestLayout.FLAG_SIGNALLED : 0)
            | (fenced ? WorkRequestLayout.FLAG_FENCED : 0));
  }

  int half() {
    return (depth + 1) / 2;
  }

  /** Hands the provider what it will take. Returns whether only time can make it take the rest. */
  boolean issue(ProviderChannel channel) throws RdmaException {
    while (issued < posted) {
      int first = indexOf(issued);
      int count = (int) Math.min(posted - issued, depth - first);
      if (!channel.isOrdered()) {
        if (slots[first].fenced && completed < issued) {
          return false;
        }
        count = upToNextFence(first, count);
      }
      int taken = channel.post(receives, address + (long) first * stride, stride, count);
      if (taken == 0) {
        return inDevice == 0;
      }
      issued += taken;
      inDevice += taken;
    }
    return false;
  }

  private int upToNextFence(int first, int most) {
    int count = 1;
    while (count < most && !slots[first + count].fenced) {
      count++;
    }
    return count;
  }

  /** The slot of an id that the device reported, or null if no such request is in the device. */
  @Nullable WorkQueueEntry take(long id) {
    long index = id - firstId;
    if (index < 0 || index >= depth || slots[(int) index].done) {
      return null;
    }
    if (Math.floorMod(index - completed, depth) >= issued - completed) {
      return null;
    }
    inDevice--;
    slots[(int) index].done = true;
    return slots[(int) index];
  }

  /** Moves the mark past a success, which on an ordered device speaks for all before it too. */
  void advance(WorkQueueEntry succeeded, boolean ordered) {
    for (boolean implied = ordered; completed < issued; completed++) {
      WorkQueueEntry slot = slots[indexOf(completed)];
      if (slot.status != Completion.Status.SUCCESS || !(slot.done || implied)) {
        return;
      }
      if (slot.isAtomic()) {
        slot.value = MEMORY.getLong(slot.value);
      }
      implied &= slot != succeeded;
    }
  }

  void forEachInDevice(LongConsumer action) {
    for (long sequence = completed; sequence < issued; sequence++) {
      if (!slots[indexOf(sequence)].done) {
        action.accept(firstId | indexOf(sequence));
      }
    }
  }

  /** Adds the memory of the requests that an unordered provider still has. */
  void addSpansInDevice(List<AbandonedRequests.Span> spans) {
    forEachInDevice(
        id -> {
          int index = (int) (id - firstId);
          for (int piece = 0; piece < pieces; piece++) {
            NativeRegion region = regions[index * pieces + piece];
            int start =
                index * stride + WorkRequestLayout.PIECES + piece * WorkRequestLayout.PIECE_BYTES;
            if (region != null) {
              long length = records.getLong(start + 2 * Long.BYTES);
              spans.add(new AbandonedRequests.Span(region, records.getLong(start), length));
            }
          }
        });
  }

  boolean uses(MemoryRegion region) {
    for (long sequence = completed; sequence < posted; sequence++) {
      for (int piece = 0; piece < pieces; piece++) {
        if (region.equals(regions[indexOf(sequence) * pieces + piece])) {
          return true;
        }
      }
    }
    return false;
  }

  /**
   * Frees the places that no handler will hear of, up to one that a handler must.
   *
   * @param failed whether the requests that have not completed are over too
   * @return that slot, which stays until {@link #retire}
   */
  @Nullable WorkQueueEntry nextToReport(
      Map<Completion.Kind, Completion.Handler> handlers, boolean failed) {
    for (long end = failed ? posted : completed; retired < end; retired++) {
      WorkQueueEntry slot = slots[indexOf(retired)];
      boolean succeeded = retired < completed;
      if (!succeeded && slot.status == Completion.Status.SUCCESS) {
        slot.status = Completion.Status.FLUSHED;
      }
      if (!slot.inBatch && (slot.signalled || !succeeded) && handlers.containsKey(slot.kind)) {
        return slot;
      }
    }
    return null;
  }

  void retire() {
    retired++;
  }
}
