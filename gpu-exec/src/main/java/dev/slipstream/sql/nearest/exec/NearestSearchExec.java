package dev.slipstream.sql.nearest.exec;

import dev.slipstream.common.compat.CompatExec;
import dev.slipstream.common.compat.ScalaCollections;
import dev.slipstream.search.Ranking;
import java.util.List;
import java.util.function.ToIntFunction;
import org.apache.spark.broadcast.Broadcast;
import org.apache.spark.rdd.RDD;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.Attribute;
import org.apache.spark.sql.catalyst.expressions.AttributeSet;
import org.apache.spark.sql.catalyst.expressions.Expression;
import org.apache.spark.sql.catalyst.expressions.Literal;
import org.apache.spark.sql.execution.SparkPlan;
import org.apache.spark.sql.execution.metric.SQLMetric;
import scala.collection.immutable.Seq;
import scala.reflect.ClassTag;

/**
 * Searches each partition of one side against all of the other. It gives one row for each query,
 * with its columns and no score, and one for each match, with the item's columns and of the query's
 * only its id. So neither side's columns are repeated on their way to the {@link NearestMergeExec}.
 */
public final class NearestSearchExec extends CompatExec {
  private static final long serialVersionUID = 1;

  private final Ranking ranking;
  private final Replication replication;
  private final Expression scoring;
  private final Attribute queryId;
  private final Attribute queryVector;
  private final Attribute itemVector;
  private final Attribute score;
  private final SparkPlan queries;
  private final SparkPlan items;
  private final SearchMetrics searchMetrics = new SearchMetrics();

  public NearestSearchExec(
      Ranking ranking,
      Replication replication,
      Expression scoring,
      Attribute queryId,
      Attribute queryVector,
      Attribute itemVector,
      Attribute score,
      SparkPlan queries,
      SparkPlan items) {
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

  @Override
  public RDD<InternalRow> doExecute() {
    SearchSpec spec =
        new SearchSpec(
            ranking,
            replication,
            bindVectors(scoring),
            JoinColumns.ordinal(queryId, queries),
            JoinColumns.ordinal(queryVector, queries),
            JoinColumns.ordinal(itemVector, items),
            queryRow(),
            matchRow(),
            searchMetrics);
    if (replication == Replication.BROADCAST_ITEMS) {
      return againstBroadcast(queries.execute(), items, spec);
    }
    RDD<InternalRow> itemRows = items.execute();
    if (itemRows.getNumPartitions() == 0) {
      // An outer join still gives its queries, and that takes a task.
      itemRows =
          itemRows.context().parallelize(ScalaCollections.of(List.of()), 1, SearchGridRdd.ROWS);
    }
    return replication == Replication.BROADCAST_QUERIES
        ? againstBroadcast(itemRows, queries, spec)
        : new SearchGridRdd(
            QueryGroups.of(queries.execute(), itemRows.getNumPartitions()), itemRows, spec);
  }

  /**
   * Not through an exchange: adaptive execution stops re-planning at one that none of its joins
   * reads.
   */
  private static RDD<InternalRow> againstBroadcast(
      RDD<InternalRow> streamed, SparkPlan small, SearchSpec spec) {
    Broadcast<InternalRow[]> rows =
        streamed.context().broadcast(small.executeCollect(), ClassTag.apply(InternalRow[].class));
    return streamed.mapPartitionsWithEvaluator(new BroadcastSearch(spec, rows), SearchGridRdd.ROWS);
  }

  private Expression bindVectors(Expression part) {
    return part instanceof Attribute vector
        ? JoinColumns.bind(vector, vector.exprId().equals(queryVector.exprId()) ? 0 : 1)
        : part.mapChildren(this::bindVectors);
  }

  private List<Expression> queryRow() {
    return row(column -> JoinColumns.ordinal(column, queries));
  }

  private List<Expression> matchRow() {
    int after = items.output().size();
    return row(
        column ->
            column.exprId().equals(queryId.exprId())
                ? after
                : column.exprId().equals(score.exprId())
                    ? after + 1
                    : JoinColumns.ordinal(column, items));
  }

  /** The output, with a null wherever a column has no ordinal. */
  private List<Expression> row(ToIntFunction<Attribute> ordinal) {
    return ScalaCollections.toList(output()).stream()
        .map(
            column ->
                ordinal.applyAsInt(column) < 0
                    ? Literal.create(null, column.dataType())
                    : JoinColumns.bind(column, ordinal.applyAsInt(column)))
        .toList();
  }

  @Override
  public scala.collection.immutable.Map<String, SQLMetric> metrics() {
    return searchMetrics.byKey();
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
  public Seq<SparkPlan> children() {
    return ScalaCollections.of(List.of(queries, items));
  }

  @Override
  protected SparkPlan withChildren(List<SparkPlan> children) {
    return new NearestSearchExec(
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
