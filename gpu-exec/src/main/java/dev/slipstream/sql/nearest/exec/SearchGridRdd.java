package dev.slipstream.sql.nearest.exec;

import org.apache.spark.Partition;
import org.apache.spark.TaskContext;
import org.apache.spark.rdd.CartesianPartition;
import org.apache.spark.rdd.RDD;
import org.apache.spark.sql.catalyst.InternalRow;
import scala.collection.Iterator;
import scala.reflect.ClassTag;

/** Has a task for each pair of a group of queries and a partition of items. */
final class SearchGridRdd extends RDD<InternalRow> {
  private static final long serialVersionUID = 1;
  static final ClassTag<InternalRow> ROWS = ClassTag.apply(InternalRow.class);

  private final RDD<InternalRow> queries;
  private final RDD<InternalRow> items;
  private final SearchSpec spec;

  SearchGridRdd(RDD<InternalRow> queries, RDD<InternalRow> items, SearchSpec spec) {
    super(queries.cartesian(items, ROWS), ROWS);
    this.queries = queries;
    this.items = items;
    this.spec = spec;
  }

  @Override
  public Partition[] getPartitions() {
    return dependencies().head().rdd().partitions();
  }

  @Override
  public Iterator<InternalRow> compute(Partition partition, TaskContext task) {
    CartesianPartition pair = (CartesianPartition) partition;
    return new PartitionSearch(
            spec, () -> queries.iterator(pair.s1(), task), () -> items.iterator(pair.s2(), task))
        .partialLists(pair.s2().index() == 0);
  }
}
