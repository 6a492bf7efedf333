package dev.slipstream.sql.nearest;

import dev.slipstream.common.compat.CompatLogicalPlan;
import dev.slipstream.common.compat.ScalaCollections;
import dev.slipstream.search.Ranking;
import dev.slipstream.sql.nearest.exec.JoinColumns;
import dev.slipstream.sql.nearest.exec.NearestSearchExec;
import dev.slipstream.sql.nearest.exec.Replication;
import java.util.List;
import org.apache.spark.sql.catalyst.expressions.Attribute;
import org.apache.spark.sql.catalyst.expressions.AttributeSet;
import org.apache.spark.sql.catalyst.expressions.Expression;
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan;
import org.apache.spark.sql.execution.SparkPlan;
import org.apache.spark.sql.execution.SparkStrategy;
import scala.collection.immutable.Seq;

/**
 * Stands for a {@link NearestSearchExec}. Adaptive execution plans a query anew after each stage,
 * and needs a logical operator for what lies on either side of a shuffle.
 */
public final class NearestSearch extends CompatLogicalPlan {

  private final Ranking ranking;
  private final Replication replication;
  private final Expression scoring;
  private final Attribute queryId;
  private final Attribute queryVector;
  private final Attribute itemVector;
  private final Attribute score;
  private final LogicalPlan queries;
  private final LogicalPlan items;

  public NearestSearch(
      Ranking ranking,
      Replication replication,
      Expression scoring,
      Attribute queryId,
      Attribute queryVector,
      Attribute itemVector,
      Attribute score,
      LogicalPlan queries,
      LogicalPlan items) {
    this.ranking = ranking;
    this.replication = replication;
    this.scoring = scoring;
    this.queryId = queryId;
    this.queryVector = queryVector;
    this.itemVector = itemVector;
    this.score = score;
    this.queries = queries;
    this.items = items;
  }

  SparkPlan toPhysical(SparkStrategy planner) {
    return new NearestSearchExec(
        ranking,
        replication,
        scoring,
        queryId,
        queryVector,
        itemVector,
        score,
        planner.planLater(queries),
        planner.planLater(items));
  }

  @Override
  public Seq<Attribute> output() {
    return JoinColumns.of(queries, queryVector, items, itemVector, score);
  }

  @Override
  public AttributeSet producedAttributes() {
    return AttributeSet.apply(score);
  }

  @Override
  public Seq<LogicalPlan> children() {
    return ScalaCollections.of(List.of(queries, items));
  }

  @Override
  protected LogicalPlan withChildren(List<LogicalPlan> children) {
    return new NearestSearch(
        ranking,
        replication,
        scoring,
        queryId,
        queryVector,
        itemVector,
        score,
        children.get(0),
        children.get(1));
  }

  @Override
  public List<Object> fields() {
    return List.of(
        ranking, replication, scoring, queryId, queryVector, itemVector, score, queries, items);
  }
}
