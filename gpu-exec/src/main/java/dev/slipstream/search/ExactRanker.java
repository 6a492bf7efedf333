package dev.slipstream.search;

/** Offers a block's items to the queries' neighbours, with their exact scores, and counts them. */
final class ExactRanker {
  /** So that one query over a huge block can be stopped too. */
  private static final int PAIRS_BETWEEN_CHECKS = 4096;

  private final ExactScorer scorer;
  private final Neighbours neighbours;
  private final int firstItem;
  private final SearchListener listener;
  private long pairs;

  ExactRanker(ExactScorer scorer, Neighbours neighbours, int firstItem, SearchListener listener) {
    this.scorer = scorer;
    this.neighbours = neighbours;
    this.firstItem = firstItem;
    this.listener = listener;
  }

  Neighbours neighbours() {
    return neighbours;
  }

  long pairs() {
    return pairs;
  }

  /** Ranks the items from {@code from} up to {@code until}. */
  void rank(int query, int from, int until) {
    for (int item = from; item < until; item++) {
      if (pairs++ % PAIRS_BETWEEN_CHECKS == 0) {
        listener.checkCancelled();
      }
      Float score = scorer.score(query, item);
      if (score != null) {
        neighbours.offer(query, firstItem + item, score);
      }
    }
  }
}
