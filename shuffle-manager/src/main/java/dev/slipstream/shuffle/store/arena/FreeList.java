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

  private record FreeRange(long offset, long length) {}

  private final NavigableMap<Long, FreeRange> byOffset = new TreeMap<>();
  private final NavigableSet<FreeRange> byLength =
      new TreeSet<>(
          Comparator.comparingLong(FreeRange::length).thenComparingLong(FreeRange::offset));

  FreeList(long offset, long length) {
    add(new FreeRange(offset, length));
  }

  long take(long length) {
    FreeRange range = byLength.ceiling(new FreeRange(0, length));
    if (range == null) {
      return NO_ROOM;
    }
    remove(range);
    if (range.length > length) {
      add(new FreeRange(range.offset + length, range.length - length));
    }
    return range.offset;
  }

  void giveBack(long offset, long length) {
    long start = offset;
    long end = offset + length;
    Map.Entry<Long, FreeRange> before = byOffset.lowerEntry(start);
    if (before != null && before.getKey() + before.getValue().length == start) {
      start = before.getKey();
      remove(before.getValue());
    }
    FreeRange after = byOffset.get(end);
    if (after != null) {
      end += after.length;
      remove(after);
    }
    add(new FreeRange(start, end - start));
  }

  boolean isFree(long offset, long length) {
    Map.Entry<Long, FreeRange> around = byOffset.floorEntry(offset);
    return around != null && around.getKey() + around.getValue().length >= offset + length;
  }

  private void add(FreeRange range) {
    byOffset.put(range.offset, range);
    byLength.add(range);
  }

  private void remove(FreeRange range) {
    byOffset.remove(range.offset);
    byLength.remove(range);
  }
}
