package dev.slipstream.search;

/** The task that a search works for. */
public interface SearchListener {
  /**
   * What is counted. The GPU's and the CPU's pairs are those that went through a product, which a
   * query with very many near-ties does more than once. Exact pairs are calls of the exact
   * function: where they near the number of all pairs, the product does not help.
   */
  enum SearchCount {
    GPU_PAIRS,
    CPU_PAIRS,
    EXACT_PAIRS,
    CAPTURES,
    REPLAYS
  }

  void add(SearchCount count, long amount);

  /** Throws if the search should stop. */
  void checkCancelled();
}
