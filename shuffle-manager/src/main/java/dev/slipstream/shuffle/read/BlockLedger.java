package dev.slipstream.shuffle.read;

import dev.slipstream.shuffle.format.FrameHeader;
import dev.slipstream.shuffle.format.VerificationException;
import dev.slipstream.shuffle.transport.Block;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * Checks that a transport brings each of its blocks whole and exactly once, and knows where another
 * would have to take over.
 */
final class BlockLedger {
  /** A block of which so many frames have been handed out. */
  record BegunBlock(Block block, int deliveredFrames) {}

  private record BlockKey(long map, int partition) {}

  private final boolean anyAttempt;
  private final Map<BlockKey, Block> unread = new LinkedHashMap<>();
  private @Nullable FrameHeader last;
  private @Nullable Block current;
  private int delivered;

  /**
   * Expects these blocks, in any order.
   *
   * @param anyAttempt whether a block may be from another attempt at its map, as a merged one may
   * @param delivered how many frames an earlier transport has delivered of a single block
   */
  BlockLedger(List<Block> blocks, boolean anyAttempt, int delivered) {
    this.anyAttempt = anyAttempt;
    this.delivered = delivered;
    blocks.forEach(block -> unread.put(key(block), block));
    current = delivered > 0 ? blocks.get(0) : null;
  }

  private BlockKey key(long mapId, int mapIndex, int partition) {
    return new BlockKey(anyAttempt ? mapIndex : mapId, partition);
  }

  private BlockKey key(Block block) {
    return key(block.output().mapId(), block.mapIndex(), block.partition());
  }

  private BlockKey key(FrameHeader frame) {
    return key(frame.mapId(), frame.mapIndex(), frame.partition());
  }

  /** Throws unless the frame is due. Returns false if an earlier transport has delivered it. */
  boolean check(FrameHeader frame) throws VerificationException {
    if (!frame.follows(last)
        || !unread.containsKey(key(frame))
        || (frame.last() && frame.sequence() < delivered)) {
      throw new VerificationException(frame + " came out of turn");
    }
    last = frame;
    return frame.sequence() >= delivered;
  }

  /** Notes that the records of a frame that was due are handed out. */
  void deliver(FrameHeader frame) {
    Block block = frame.last() ? unread.remove(key(frame)) : unread.get(key(frame));
    current = frame.last() ? null : block;
    delivered = frame.last() ? 0 : frame.sequence() + 1;
  }

  void requireEndOfBlock() throws VerificationException {
    if (last != null && !last.last()) {
      throw new VerificationException("the bytes end after " + last);
    }
  }

  /** False inside another attempt's block, which no other transport has. */
  boolean canResume() {
    return current == null || last == null || last.mapId() == current.output().mapId();
  }

  boolean isUnread(Block block) {
    return unread.containsKey(key(block));
  }

  /** The block that has begun, if any. The next frame is then expected to begin another. */
  Optional<BegunBlock> takeBegun() {
    Optional<BegunBlock> begun =
        Optional.ofNullable(current).map(block -> new BegunBlock(block, delivered));
    begun.ifPresent(taken -> unread.remove(key(taken.block)));
    last = null;
    current = null;
    delivered = 0;
    return begun;
  }

  /** In the order of the list. */
  List<Block> unread() {
    return List.copyOf(unread.values());
  }
}
