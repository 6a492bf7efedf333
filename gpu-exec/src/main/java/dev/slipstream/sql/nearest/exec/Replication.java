package dev.slipstream.sql.nearest.exec;

/** Which side several tasks read, and how it gets there. The other stays in its partitions. */
public enum Replication {
  /** Each partition of the queries finds its final lists, so nothing is shuffled. */
  BROADCAST_ITEMS,
  /** Each partition of the items finds partial lists, which are shuffled and merged. */
  BROADCAST_QUERIES,
  /** Each group of the shuffled queries meets each partition of the items. */
  SHUFFLE_QUERIES
}
