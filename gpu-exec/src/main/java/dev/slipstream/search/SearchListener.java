package dev.slipstream.search;

/** The task that a search works for. */
public interface SearchListener {
  /** What is counted. */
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
