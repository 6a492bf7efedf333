package dev.slipstream.shuffle.transport.arena;

import dev.slipstream.shuffle.format.VerificationException;
import dev.slipstream.shuffle.store.arena.ArenaLayout;
import java.util.ArrayList;
import java.util.List;

/** Ranges of an arena, to be copied back to back into one buffer. Adjacent ones become one read. */
public final class ReadList {
  /**
   * One range.
   *
   * @param fenced whether it is read only after all ranges before it
   */
  public record Range(long offset, int length, boolean fenced) {
    public long end() {
      return offset + length;
    }
  }

  private final List<Range> ranges = new ArrayList<>();
  private int bytes;
  private boolean fenceNext;

  public void add(long offset, int length) {
    int last = ranges.size() - 1;
    if (last >= 0 && !fenceNext && ranges.get(last).end() == offset) {
      Range before = ranges.get(last);
      ranges.set(last, new Range(before.offset, before.length + length, before.fenced));
    } else {
      ranges.add(new Range(offset, length, fenceNext));
    }
    fenceNext = false;
    bytes = Math.addExact(bytes, length);
  }

  /** What is added from now on is read after all that was added before. */
  public void fence() {
    fenceNext = true;
  }

  public int bytes() {
    return bytes;
  }

  /** The ranges, cut where a segment ends. All of them lie inside the arena. */
  public List<Range> within(ArenaLayout layout) throws VerificationException {
    List<Range> pieces = new ArrayList<>();
    for (Range range : ranges) {
      if (!layout.contains(range.offset, range.length)) {
        throw new VerificationException(range + " lies outside the arena");
      }
      for (long at = range.offset; at < range.end(); at = pieces.get(pieces.size() - 1).end()) {
        long end = Math.min(range.end(), (layout.segmentOf(at) + 1) * layout.segmentBytes());
        pieces.add(new Range(at, (int) (end - at), range.fenced));
      }
    }
    return pieces;
  }
}
