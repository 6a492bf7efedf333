package dev.slipstream.common.compat;

import org.apache.spark.ShuffleDependency;
import org.apache.spark.scheduler.MapStatus;
import org.apache.spark.shuffle.checksum.RowBasedChecksum;
import org.apache.spark.storage.BlockManagerId;

/**
 * Spark's order-independent checksum of a map task's rows. The scheduler compares it between
 * attempts to learn that a stage must be rolled back, so it has to be what Spark's writers compute.
 */
public final class RowChecksums {
  private final RowBasedChecksum[] byPartition;

  public RowChecksums(ShuffleDependency<?, ?, ?> dependency) {
    byPartition = dependency.rowBasedChecksums();
  }

  public void update(int partition, Object key, Object value) {
    if (byPartition.length > 0) {
      byPartition[partition].update(key, value);
    }
  }

  /** The task's status, with the checksum of the rows that this object or a sorter has seen. */
  public MapStatus mapStatus(BlockManagerId location, long[] sizes, long mapId) {
    return org.apache.spark.scheduler.MapStatus$.MODULE$.apply(
        location, sizes, mapId, RowBasedChecksum.getAggregatedChecksumValue(byPartition));
  }
}
