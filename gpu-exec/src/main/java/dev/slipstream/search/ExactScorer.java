package dev.slipstream.search;

import org.jspecify.annotations.Nullable;

/** The function whose scores decide. It may sum in float or in double, in any order. */
@FunctionalInterface
public interface ExactScorer {
  /** Null if the pair has no score. It throws if their lengths differ. */
  @Nullable Float score(int query, int item);
}
