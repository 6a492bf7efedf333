package dev.slipstream.search;

import org.jspecify.annotations.Nullable;

/** The vectors of some rows. */
public interface Vectors {
  /** The length of a null vector. */
  int NULL = -1;

  int size();

  int length(int row);

  /** A copy. Null if the vector, or one of its elements, is null: it then has no score. */
  float @Nullable [] elements(int row);
}
