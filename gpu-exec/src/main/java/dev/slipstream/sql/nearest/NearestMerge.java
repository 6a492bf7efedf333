package dev.slipstream.sql.nearest;

import dev.slipstream.common.compat.CompatLogicalPlan;
import dev.slipstream.common.compat.ScalaCollections;
import dev.slipstream.search.Ranking;
import dev.slipstream.sql.nearest.exec.JoinColumns;
import dev.slipstream.sql.nearest.exec.NearestMergeExec;
import dev.slipstream.sql.nearest.exec.Replication;
import java.util.List;
import org.apache.spark.sql.catalyst.expressions.Attribute;
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan;
import org.apache.spark.sql.execution.SparkPlan;
import org.apache.spark.sql.execution.SparkStrategy;
import scala.collection.immutable.Seq;

/** Stands for a {@link NearestMergeExec}. */
public final class NearestMerge extends CompatLogicalPlan {

  private final Ranking ranking;
  private final boolean leftOuter;
  private final Replication replication;
  private final Attribute queryId;
  private final Attribute score;
  private final Seq<Attribute> queryColumns;
  private final LogicalPlan child;

  public NearestMerge(
      Ranking ranking,
      boolean leftOuter,
      Replication replication,
      Attribute queryId,
      Attribute score,
      Seq<Attribute> queryColumns,
      LogicalPlan child) {
    this.ranking = ranking;
    this.leftOuter = leftOuter;
    this.replication = replication;
    this.queryId = queryId;
    this.score = score;
    this.queryColumns = queryColumns;
    this.child = child;
  }

  SparkPlan toPhysical(SparkStrategy planner) {
    return new NearestMergeExec(
        ranking, leftOuter, replication, queryId, score, queryColumns, planner.planLater(child));
  }

  @Override
  public Seq<Attribute> output() {
    return JoinColumns.without(child, queryId);
  }

  @Override
  public Seq<LogicalPlan> children() {
    return ScalaCollections.of(List.of(child));
  }

  @Override
  protected LogicalPlan withChildren(List<LogicalPlan> children) {
    return new NearestMerge(
        ranking, leftOuter, replication, queryId, score, queryColumns, children.get(0));
  }

  @Override
  public List<Object> fields() {
    return List.of(ranking, leftOuter, replication, queryId, score, queryColumns, child);
  }
}
