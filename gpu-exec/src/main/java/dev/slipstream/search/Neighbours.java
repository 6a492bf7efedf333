package dev.slipstream.search;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;

/** The best items so far of each query of a block. Of equal scores, the first to come stays. */
public final class Neighbours {
  /** An item that is among a query's best. */
  public record Match(int item, float score) {}

  private static final int TAKEN = -1;
  private static final long[] NONE = {};

  private final Ranking ranking;

  /** For each query a heap with the worst on top. An entry is a rank, above an item's number. */
  private final long[][] heaps;

  private final int[] sizes;

  public Neighbours(Ranking ranking, int queries) {
    this.ranking = ranking;
    heaps = new long[queries][];
    Arrays.fill(heaps, NONE);
    sizes = new int[queries];
  }

  /**
   * Those of a query's best that no earlier call has returned, best first. They keep their places,
   * so a later item comes out only if it beats one.
   */
  public List<Match> takeNew(int query) {
    long[] heap = heaps[query];
    long[] fresh = new long[sizes[query]];
    int count = 0;
    for (int at = 0; at < fresh.length; at++) {
      if ((int) heap[at] != TAKEN) {
        fresh[count++] = heap[at];
        heap[at] = entry(rankOf(heap[at]), TAKEN);
      }
    }
    Arrays.sort(fresh, 0, count);
    List<Match> matches = new ArrayList<>(count);
    for (int at = count - 1; at >= 0; at--) {
      matches.add(new Match((int) fresh[at], scoreOf(fresh[at])));
    }
    return matches;
  }

  boolean isFull(int query) {
    return sizes[query] == ranking.k();
  }

  float worstScore(int query) {
    return scoreOf(heaps[query][0]);
  }

  void offer(int query, int item, float score) {
    int ascending = flipNegative(Float.floatToIntBits(score));
    long entry = entry(ranking.largestFirst() ? ascending : ~ascending, item);
    if (!isFull(query)) {
      append(query, entry);
    } else if (rankOf(entry) > rankOf(heaps[query][0])) {
      replaceWorst(heaps[query], entry);
    }
  }

  long[] save(int query) {
    return Arrays.copyOf(heaps[query], sizes[query]);
  }

  void restore(int query, long[] saved) {
    heaps[query] = saved;
    sizes[query] = saved.length;
  }

  private void append(int query, long entry) {
    int at = sizes[query]++;
    if (at == heaps[query].length) {
      heaps[query] = Arrays.copyOf(heaps[query], Math.min(ranking.k(), 2 * at + 16));
    }
    long[] heap = heaps[query];
    for (; at > 0 && rankOf(heap[(at - 1) / 2]) > rankOf(entry); at = (at - 1) / 2) {
      heap[at] = heap[(at - 1) / 2];
    }
    heap[at] = entry;
  }

  private static void replaceWorst(long[] heap, long entry) {
    int at = 0;
    for (int child = 1; child < heap.length; child = 2 * at + 1) {
      if (child + 1 < heap.length && heap[child + 1] < heap[child]) {
        child++;
      }
      if (rankOf(heap[child]) >= rankOf(entry)) {
        break;
      }
      heap[at] = heap[child];
      at = child;
    }
    heap[at] = entry;
  }

  private static long entry(int rank, int item) {
    return ((long) rank << Integer.SIZE) | Integer.toUnsignedLong(item);
  }

  private static int rankOf(long entry) {
    return (int) (entry >> Integer.SIZE);
  }

  private float scoreOf(long entry) {
    return Float.intBitsToFloat(
        flipNegative(ranking.largestFirst() ? rankOf(entry) : ~rankOf(entry)));
  }

  /** Between a float's bits and an integer in the same order, either way. */
  private static int flipNegative(int bits) {
    return bits < 0 ? bits ^ Integer.MAX_VALUE : bits;
  }
}
