package dev.slipstream.sql.nearest;

import dev.slipstream.common.compat.CompatLogicalPlan;
import dev.slipstream.common.compat.ScalaCollections;
import dev.slipstream.common.compat.SparkPlans;
import dev.slipstream.search.Ranking;
import dev.slipstream.sql.expressions.GeneratedColumnNames;
import dev.slipstream.sql.nearest.exec.JoinColumns;
import dev.slipstream.sql.nearest.exec.Replication;
import dev.slipstream.sql.rules.Projections;
import java.util.ArrayList;
import java.util.List;
import java.util.function.BinaryOperator;
import java.util.function.UnaryOperator;
import org.apache.spark.sql.catalyst.expressions.Alias;
import org.apache.spark.sql.catalyst.expressions.Attribute;
import org.apache.spark.sql.catalyst.expressions.AttributeSet;
import org.apache.spark.sql.catalyst.expressions.Expression;
import org.apache.spark.sql.catalyst.expressions.MonotonicallyIncreasingID;
import org.apache.spark.sql.catalyst.expressions.NamedExpression;
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan;
import org.apache.spark.sql.catalyst.plans.logical.Project;
import org.apache.spark.sql.catalyst.plans.logical.RepartitionByExpression;
import scala.Option;
import scala.collection.immutable.Seq;

/**
 * Each query with its nearest items, and their scores. While the optimizer prunes columns, the join
 * has this form.
 */
public final class NearestJoin extends CompatLogicalPlan {
  private final Ranking ranking;
  private final boolean leftOuter;
  private final Expression scoring;
  private final Attribute queryVector;
  private final Attribute itemVector;
  private final Attribute score;
  private final LogicalPlan queries;
  private final LogicalPlan items;

  /** The {@code scoring} reads only the two vectors, which are not among the output. */
  public NearestJoin(
      Ranking ranking,
      boolean leftOuter,
      Expression scoring,
      Attribute queryVector,
      Attribute itemVector,
      Attribute score,
      LogicalPlan queries,
      LogicalPlan items) {
    this.ranking = ranking;
    this.leftOuter = leftOuter;
    this.scoring = scoring;
    this.queryVector = queryVector;
    this.itemVector = itemVector;
    this.score = score;
    this.queries = queries;
    this.items = items;
  }

  /** One side, and how a row's vector is computed. */
  record JoinSide(LogicalPlan plan, Expression vector) {
    /**
     * The columns and then the vector, under new names. Spark keeps the columns of a self-join
     * apart only below operators that it knows, or where their names differ.
     */
    private Project renamed(String prefix) {
      List<NamedExpression> columns = new ArrayList<>();
      for (Attribute column : ScalaCollections.toList(plan.output())) {
        columns.add(GeneratedColumnNames.alias(column, prefix + "." + column.name()));
      }
      columns.add(GeneratedColumnNames.alias(vector, prefix + "_vector"));
      return new Project(ScalaCollections.of(columns), plan);
    }
  }

  /**
   * The join, whose columns are the queries', the items' and the score, named as in {@code output}.
   * That may leave the score out.
   */
  static LogicalPlan of(
      Ranking ranking,
      boolean leftOuter,
      JoinSide queries,
      JoinSide items,
      BinaryOperator<Expression> scoring,
      List<Attribute> output) {
    Project left = queries.renamed("_query");
    Project right = items.renamed("_item");
    Attribute queryVector = left.output().last();
    Attribute itemVector = right.output().last();
    Expression scored = scoring.apply(queryVector, itemVector);
    Attribute score =
        GeneratedColumnNames.alias(scored, "_score").toAttribute().withNullability(true);
    LogicalPlan join =
        new NearestJoin(ranking, leftOuter, scored, queryVector, itemVector, score, left, right);
    List<Attribute> joined = ScalaCollections.toList(join.output());
    List<NamedExpression> named = new ArrayList<>();
    for (Attribute column : output) {
      named.add(
          new Alias(
              joined.get(named.size()),
              column.name(),
              column.exprId(),
              column.qualifier().toList(),
              Option.apply(column.metadata()),
              ScalaCollections.of(List.of())));
    }
    return new Project(ScalaCollections.of(named), join);
  }

  Expression scoring() {
    return scoring;
  }

  Attribute score() {
    return score;
  }

  boolean leftOuter() {
    return leftOuter;
  }

  /**
   * The search and the merge that compute this join. Sizes are estimated after {@code pushDown}.
   */
  LogicalPlan split(UnaryOperator<LogicalPlan> pushDown) {
    Replication replication =
        ReplicationChoice.of(
            new JoinSide(pushDown.apply(queries), queryVector),
            new JoinSide(pushDown.apply(items), itemVector),
            conf().autoBroadcastJoinThreshold());
    boolean isShuffled = replication == Replication.SHUFFLE_QUERIES;
    Alias numbering = GeneratedColumnNames.alias(new MonotonicallyIncreasingID(), "_query_id");
    Attribute queryId = numbering.toAttribute();
    // A map that runs again must give each id to the same vector, whatever order its rows come in.
    LogicalPlan numbered =
        Projections.adding(
            isShuffled ? SparkPlans.sortWithinPartitions(queryVector, queries) : queries,
            List.of(numbering));
    LogicalPlan search =
        new NearestSearch(
            ranking,
            replication,
            scoring,
            queryId,
            queryVector,
            itemVector,
            score,
            isShuffled
                ? new RepartitionByExpression(
                    ScalaCollections.of(List.of(queryId)), numbered, Option.empty(), Option.empty())
                : numbered,
            items);
    return new NearestMerge(
        ranking,
        leftOuter,
        replication,
        queryId,
        score,
        JoinColumns.without(queries, queryVector),
        search);
  }

  @Override
  public Seq<Attribute> output() {
    return JoinColumns.of(queries, queryVector, items, itemVector, score);
  }

  @Override
  public AttributeSet producedAttributes() {
    return AttributeSet.apply(score);
  }

  /**
   * Ties may fall either way, so Spark computes a common table expression with {@code NEAREST BY}
   * only once. The table function cannot say the same: the analyzer would refuse it in join
   * conditions.
   */
  @Override
  public boolean deterministic() {
    return scoring instanceof VectorScore && super.deterministic();
  }

  @Override
  public Seq<LogicalPlan> children() {
    return ScalaCollections.of(List.of(queries, items));
  }

  @Override
  protected LogicalPlan withChildren(List<LogicalPlan> children) {
    return new NearestJoin(
        ranking,
        leftOuter,
        scoring,
        queryVector,
        itemVector,
        score,
        children.get(0),
        children.get(1));
  }

  @Override
  public List<Object> fields() {
    return List.of(ranking, leftOuter, scoring, queryVector, itemVector, score, queries, items);
  }
}
