package dev.slipstream.sql.nearest.exec;

import java.util.Arrays;
import java.util.stream.LongStream;
import org.apache.spark.MapOutputTrackerMaster;
import org.apache.spark.ShuffleDependency;
import org.apache.spark.SparkContext;
import org.apache.spark.rdd.RDD;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.execution.CoalescedPartitionSpec;
import org.apache.spark.sql.execution.ShufflePartitionSpec;
import org.apache.spark.sql.execution.ShuffledRowRDD;
import org.apache.spark.sql.execution.metric.SQLShuffleReadMetricsReporter;
import org.apache.spark.util.ThreadUtils$;
import scala.Option;

/**
 * Groups shuffled queries by their real size. An estimate would not do: it ignores filters, and a
 * table that a program has made has none. The items are read once for each group.
 */
final class QueryGroups {
  /** So many queries take far longer to search than an item takes to read again. */
  private static final long LARGE_GROUP_BYTES = 256 << 20;

  /** Where cores would be idle, groups may be as small as this. */
  private static final long SMALL_GROUP_BYTES = 1 << 20;

  private QueryGroups() {}

  /** Each partition of the result is a group. Runs the shuffle's maps, unless Spark already has. */
  static RDD<InternalRow> of(RDD<InternalRow> queries, int itemPartitions) {
    SparkContext spark = queries.context();
    int groupsForAllCores = Math.max(1, spark.defaultParallelism() / itemPartitions);
    if (!(queries instanceof ShuffledRowRDD shuffled)
        || shuffled.dependency().rdd().getNumPartitions() == 0) {
      // They are empty, or in another plugin's shuffle.
      return queries.coalesce(groupsForAllCores, false, Option.empty(), null);
    }
    long[] sizes = partitionBytes(spark, shuffled.dependency());
    long bytes = LongStream.of(sizes).sum();
    long forIdleCores = Math.min(groupsForAllCores, bytes / SMALL_GROUP_BYTES);
    ShufflePartitionSpec[] groups =
        new ShufflePartitionSpec
            [(int) Math.min(sizes.length, Math.max(forIdleCores, bytes / LARGE_GROUP_BYTES + 1))];
    Arrays.setAll(
        groups,
        group ->
            new CoalescedPartitionSpec(
                (int) ((long) sizes.length * group / groups.length),
                (int) (sizes.length * (group + 1L) / groups.length),
                Option.empty()));
    return new ShuffledRowRDD(
        shuffled.dependency(),
        SQLShuffleReadMetricsReporter.createShuffleReadMetrics(spark),
        groups);
  }

  private static long[] partitionBytes(SparkContext spark, ShuffleDependency<?, ?, ?> shuffle) {
    MapOutputTrackerMaster tracker = (MapOutputTrackerMaster) spark.env().mapOutputTracker();
    if (tracker.getNumAvailableOutputs(shuffle.shuffleId()) < shuffle.rdd().getNumPartitions()) {
      var maps = spark.submitMapStage(shuffle);
      try {
        ThreadUtils$.MODULE$.awaitReady(maps, scala.concurrent.duration.Duration.Inf());
      } catch (org.apache.spark.SparkException e) {
        throw new IllegalStateException("cannot wait for the shuffle of the queries", e);
      }
      // Unlike maps.get(), this throws a failed job's own error.
      maps.value().get().get();
    }
    return tracker.getStatistics(shuffle).bytesByPartitionId();
  }
}
