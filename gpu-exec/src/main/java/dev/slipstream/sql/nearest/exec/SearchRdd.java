package dev.slipstream.sql.nearest.exec;

import dev.slipstream.common.compat.ScalaCollections;
import java.util.ArrayList;
import java.util.List;
import org.apache.spark.Dependency;
import org.apache.spark.OneToOneDependency;
import org.apache.spark.Partition;
import org.apache.spark.TaskContext;
import org.apache.spark.rdd.RDD;
import org.apache.spark.sql.catalyst.InternalRow;
import scala.collection.Iterator;
import scala.collection.immutable.Seq;
import scala.reflect.ClassTag;

/** The partitions of one side, each searched against the replicated side. */
final class SearchRdd extends RDD<InternalRow> {
  private static final long serialVersionUID = 1;
  private static final ClassTag<InternalRow> ROWS = ClassTag.apply(InternalRow.class);

  private final RDD<InternalRow> streamed;
  private final ReplicatedSide replicated;
  private final SearchSpec spec;
  private final SearchMetrics metrics;

  private SearchRdd(
      RDD<InternalRow> streamed,
      ReplicatedSide replicated,
      SearchSpec spec,
      SearchMetrics metrics) {
    super(streamed.context(), dependenciesOf(streamed, replicated), ROWS);
    this.streamed = streamed;
    this.replicated = replicated;
    this.spec = spec;
    this.metrics = metrics;
  }

  /** It has at least one partition: with no items at all, an outer join still gives its queries. */
  static SearchRdd of(
      RDD<InternalRow> streamed,
      ReplicatedSide replicated,
      SearchSpec spec,
      SearchMetrics metrics) {
    RDD<InternalRow> partitioned =
        streamed.getNumPartitions() > 0
            ? streamed
            : streamed.context().parallelize(ScalaCollections.of(List.of()), 1, ROWS);
    return new SearchRdd(partitioned, replicated, spec, metrics);
  }

  private static Seq<Dependency<?>> dependenciesOf(
      RDD<InternalRow> streamed, ReplicatedSide replicated) {
    List<Dependency<?>> all = new ArrayList<>(List.of(new OneToOneDependency<>(streamed)));
    all.addAll(replicated.dependencies());
    return ScalaCollections.of(all);
  }

  @Override
  public Partition[] getPartitions() {
    return streamed.partitions();
  }

  @Override
  public Iterator<InternalRow> compute(Partition partition, TaskContext task) {
    return new PartitionSearch(spec, streamed.iterator(partition, task), replicated, metrics, task)
        .rows(partition.index() == 0);
  }
}
