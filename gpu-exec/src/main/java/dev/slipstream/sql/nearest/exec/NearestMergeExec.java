package dev.slipstream.sql.nearest.exec;

import dev.slipstream.common.compat.CompatExec;
import dev.slipstream.common.compat.ScalaCollections;
import dev.slipstream.common.compat.SparkPlans;
import dev.slipstream.search.Ranking;
import java.util.ArrayList;
import java.util.List;
import org.apache.spark.rdd.RDD;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.Attribute;
import org.apache.spark.sql.catalyst.expressions.Expression;
import org.apache.spark.sql.catalyst.expressions.SortOrder;
import org.apache.spark.sql.catalyst.plans.physical.Distribution;
import org.apache.spark.sql.catalyst.plans.physical.UnspecifiedDistribution$;
import org.apache.spark.sql.execution.SparkPlan;
import scala.collection.immutable.Seq;
import scala.reflect.ClassTag;

/**
 * Joins each query of a {@link NearestSearchExec} with its best matches. Spark brings a query's
 * rows together and sorts them, the query's own first, so that only this row is held here.
 */
public final class NearestMergeExec extends CompatExec {
  private static final long serialVersionUID = 1;

  private final Ranking ranking;
  private final boolean leftOuter;
  private final Replication replication;
  private final Attribute queryId;
  private final Attribute score;
  private final Seq<Attribute> queryColumns;
  private final SparkPlan child;

  public NearestMergeExec(
      Ranking ranking,
      boolean leftOuter,
      Replication replication,
      Attribute queryId,
      Attribute score,
      Seq<Attribute> queryColumns,
      SparkPlan child) {
    this.ranking = ranking;
    this.leftOuter = leftOuter;
    this.replication = replication;
    this.queryId = queryId;
    this.score = score;
    this.queryColumns = queryColumns;
    this.child = child;
  }

  @Override
  public RDD<InternalRow> doExecute() {
    int width = child.output().size();
    List<Expression> joined = new ArrayList<>();
    for (Attribute column : ScalaCollections.toList(output())) {
      boolean isQuerys = queryColumns.exists(each -> each.exprId().equals(column.exprId()));
      joined.add(
          JoinColumns.bind(column, JoinColumns.ordinal(column, child) + (isQuerys ? 0 : width)));
    }
    var merge =
        new MergeIterator.MergeSpec(
            ranking.k(),
            leftOuter,
            JoinColumns.ordinal(queryId, child),
            JoinColumns.ordinal(score, child),
            joined);
    return child.execute().mapPartitionsWithEvaluator(merge, ClassTag.apply(InternalRow.class));
  }

  @Override
  public Seq<Distribution> requiredChildDistribution() {
    return ScalaCollections.of(
        List.of(
            replication == Replication.BROADCAST_ITEMS
                ? UnspecifiedDistribution$.MODULE$
                : SparkPlans.clusteredBy(queryId)));
  }

  @Override
  protected List<SortOrder> childOrdering() {
    return replication == Replication.BROADCAST_ITEMS
        ? List.of()
        : List.of(
            SparkPlans.nullsFirst(queryId, false),
            SparkPlans.nullsFirst(score, ranking.largestFirst()));
  }

  @Override
  public Seq<Attribute> output() {
    return JoinColumns.without(child, queryId);
  }

  @Override
  public Seq<SparkPlan> children() {
    return ScalaCollections.of(List.of(child));
  }

  @Override
  protected SparkPlan withChildren(List<SparkPlan> children) {
    return new NearestMergeExec(
        ranking, leftOuter, replication, queryId, score, queryColumns, children.get(0));
  }

  @Override
  public List<Object> fields() {
    return List.of(ranking, leftOuter, replication, queryId, score, queryColumns, child);
  }
}
