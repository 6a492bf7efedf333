package dev.slipstream.sql.nearest.exec;

/** Which side several tasks read, and how it gets there. The other stays in its partitions. */
public enum Replication {
  BROADCAST_ITEMS,
  BROADCAST_QUERIES,
  /** Each group of the shuffled queries meets each partition of the items. */
  SHUFFLE_QUERIES
}
