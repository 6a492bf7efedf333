package dev.slipstream.search;

import java.util.List;

/**
 * The items of a block that have the highest bounds for one query.
 *
 * @param groups highest first: the number of a group of neighbouring items, with their highest
 *     bound
 * @param isComplete whether every item that is left out is known to lose
 */
record CandidateList(List<Neighbours.Match> groups, int groupSize, boolean isComplete) {
  /** So many more than k are listed, for ties and the margin. */
  static final int SPARE = 16;

  /**
   * Ranks candidates until the rest cannot count. If the list ends before that, the query's
   * neighbours are left as they were, and the result is false.
   */
  boolean settle(int query, ItemMatrix matrix, ExactRanker ranker) {
    long[] before = ranker.neighbours().save(query);
    for (Neighbours.Match group : groups) {
      if (group.score() < matrix.bound().threshold(ranker.neighbours(), query)) {
        return true;
      }
      int first = group.item() * groupSize;
      ranker.rank(query, first, Math.min(first + groupSize, matrix.items()));
    }
    if (!isComplete) {
      ranker.neighbours().restore(query, before);
    }
    return isComplete;
  }
}
