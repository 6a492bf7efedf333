package dev.slipstream.sql.nearest.exec;

/** Which side every task reads whole, and how it gets there. The other stays in its partitions. */
public enum Replication {
  BROADCAST_ITEMS,
  BROADCAST_QUERIES,
  /** Written once as the single partition of a shuffle, which tasks read a block at a time. */
  SHUFFLE_ITEMS,
  SHUFFLE_QUERIES;

  boolean ofQueries() {
    return this == BROADCAST_QUERIES || this == SHUFFLE_QUERIES;
  }

  boolean isBroadcast() {
    return this == BROADCAST_ITEMS || this == BROADCAST_QUERIES;
  }
}
