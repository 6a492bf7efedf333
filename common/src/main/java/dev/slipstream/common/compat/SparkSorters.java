package dev.slipstream.common.compat;

import java.util.Arrays;
import org.apache.spark.Aggregator;
import org.apache.spark.ShuffleDependency;
import org.apache.spark.TaskContext;
import org.apache.spark.util.collection.ExternalSorter;
import scala.Option;

/** Spark's sorter, set up as its own writer and reader do. */
public final class SparkSorters {
  private static final VersionedMethod SORTER =
      VersionedMethod.constructor(
          ExternalSorter.class,
          "TaskContext Option Option Option Serializer",
          "RowBasedChecksum[]");

  private SparkSorters() {}

  /** Groups by partition, combines if the shuffle asks for it, and updates the row checksums. */
  public static <K, V, C> ExternalSorter<K, V, C> forWrite(
      TaskContext context, ShuffleDependency<K, V, C> dependency) {
    boolean combine = dependency.mapSideCombine();
    return sorter(
        context,
        combine ? dependency.aggregator() : Option.empty(),
        Option.apply(dependency.partitioner()),
        combine ? dependency.keyOrdering() : Option.empty(),
        dependency.serializer(),
        RowChecksums.of(dependency));
  }

  /** Sorts by the shuffle's key ordering, aggregating on the way if there is an aggregator. */
  public static <K, V, C> ExternalSorter<K, V, C> forRead(
      TaskContext context,
      ShuffleDependency<K, ?, C> dependency,
      Option<Aggregator<K, V, C>> aggregator) {
    return sorter(
        context,
        aggregator,
        Option.empty(),
        dependency.keyOrdering(),
        dependency.serializer(),
        Arrays.copyOf(RowChecksums.of(dependency), 0));
  }

  @SuppressWarnings("unchecked")
  private static <K, V, C> ExternalSorter<K, V, C> sorter(Object... arguments) {
    return (ExternalSorter<K, V, C>) SORTER.call(null, arguments);
  }
}
