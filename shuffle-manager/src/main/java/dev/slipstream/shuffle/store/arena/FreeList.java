package dev.slipstream.shuffle.store.arena;

import java.util.Comparator;
import java.util.Map;
import java.util.NavigableMap;
import java.util.NavigableSet;
import java.util.TreeMap;
import java.util.TreeSet;

/**
 * Accounts for the free ranges of an arena. It takes the smallest that fits, so pages that were
 * used before go ahead of the untouched tail, whose first touch is many times slower. Not
 * thread-safe.
 */
final class FreeList {
  static final long NO_ROOM = -1;

  private record Range(long offset, long length) {}

  private final NavigableMap<Long, Range> byOffset = new TreeMap<>();
  private final NavigableSet<Range> byLength =
      new TreeSet<>(Comparator.comparingLong(Range::length).thenComparingLong(Range::offset));

  FreeList(long offset, long length) {
    add(new Range(offset, length));
  }

  long take(long length) {
    Range range = byLength.ceiling(new Range(0, length));
    if (range == null) {
      return NO_ROOM;
    }
    remove(range);
    if (range.length > length) {
      add(new Range(range.offset + length, range.length - length));
    }
    return range.offset;
  }

  void giveBack(long offset, long length) {
    long start = offset;
    long end = offset + length;
    Map.Entry<Long, Range> before = byOffset.lowerEntry(start);
    if (before != null && before.getKey() + before.getValue().length == start) {
      start = before.getKey();
      remove(before.getValue());
    }
    Range after = byOffset.get(end);
    if (after != null) {
      end += after.length;
      remove(after);
    }
    add(new Range(start, end - start));
  }

  private void add(Range range) {
    byOffset.put(range.offset, range);
    byLength.add(range);
  }

  private void remove(Range range) {
    byOffset.remove(range.offset);
    byLength.remove(range);
  }
}
