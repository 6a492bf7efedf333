package dev.slipstream.shuffle.read.sort;

import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import scala.Product2;
import scala.collection.AbstractIterator;

/**
 * Merges sorted groups with a tree of losers: one comparison a level, and each key is fetched from
 * memory once. Of equal keys, the earlier group's comes first. It empties the groups as it goes.
 */
final class LoserTree<K, V> extends AbstractIterator<Product2<K, V>> {
  private static final int PREFETCH_RECORDS = 16;

  private final List<List<Product2<K, V>>> groups;
  private final Comparator<K> order;
  private final int[] positions;
  private final boolean[] exhausted;
  private final List<K> heads = new ArrayList<>();

  /**
   * Node {@code n} has the children {@code 2n} and {@code 2n + 1}; the groups are the last nodes.
   */
  private final int[] losers;

  private int winner;

  @SuppressWarnings("UnusedVariable") // It keeps the JIT compiler from dropping the prefetch.
  private int prefetched;

  /** No group may be empty. */
  LoserTree(List<List<Product2<K, V>>> groups, Comparator<K> order) {
    this.groups = groups;
    this.order = order;
    positions = new int[groups.size()];
    exhausted = new boolean[groups.size()];
    losers = new int[groups.size()];
    groups.forEach(group -> heads.add(group.get(0)._1()));
    winner = groups.isEmpty() ? 0 : play(1);
  }

  private int play(int node) {
    if (node >= losers.length) {
      return node - losers.length;
    }
    int left = play(2 * node);
    int right = play(2 * node + 1);
    boolean leftWins = beats(left, right);
    losers[node] = leftWins ? right : left;
    return leftWins ? left : right;
  }

  private boolean beats(int one, int other) {
    if (exhausted[one] || exhausted[other]) {
      return exhausted[other];
    }
    int comparison = order.compare(heads.get(one), heads.get(other));
    return comparison < 0 || (comparison == 0 && one < other);
  }

  @Override
  public boolean hasNext() {
    return !groups.isEmpty() && !exhausted[winner];
  }

  @Override
  public Product2<K, V> next() {
    int best = winner;
    List<Product2<K, V>> group = groups.get(best);
    // The sorter may spill the record, and then nothing may keep it.
    Product2<K, V> record = group.set(positions[best]++, null);
    exhausted[best] = positions[best] == group.size();
    if (positions[best] % PREFETCH_RECORDS == 0) {
      prefetch(group, positions[best]);
    }
    heads.set(best, exhausted[best] ? null : group.get(positions[best])._1());
    for (int node = (best + losers.length) / 2; node > 0; node /= 2) {
      int rival = losers[node];
      if (beats(rival, best)) {
        losers[node] = best;
        best = rival;
      }
    }
    winner = best;
    return record;
  }

  /** Reads the headers of a group's next records together, so that their cache misses overlap. */
  private void prefetch(List<Product2<K, V>> group, int from) {
    for (int index = from; index < Math.min(from + PREFETCH_RECORDS, group.size()); index++) {
      Product2<K, V> record = group.get(index);
      prefetched +=
          (record._1() instanceof String ? 1 : 0) + (record._2() instanceof String ? 1 : 0);
    }
  }
}
