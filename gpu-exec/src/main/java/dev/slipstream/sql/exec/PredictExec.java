package dev.slipstream.sql.exec;

import dev.slipstream.common.compat.CompatExec;
import dev.slipstream.common.compat.ScalaCollections;
import dev.slipstream.sql.expressions.PredictExpression;
import dev.slipstream.sql.expressions.QuerySettings;
import java.util.List;
import org.apache.spark.rdd.RDD;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.Attribute;
import org.apache.spark.sql.catalyst.expressions.AttributeSet;
import org.apache.spark.sql.catalyst.expressions.Expression;
import org.apache.spark.sql.catalyst.expressions.SortOrder;
import org.apache.spark.sql.catalyst.plans.physical.Partitioning;
import org.apache.spark.sql.execution.SparkPlan;
import org.apache.spark.sql.execution.UnaryExecNode;
import org.apache.spark.sql.execution.metric.SQLMetric;
import scala.collection.immutable.Seq;
import scala.reflect.ClassTag;

/** Adds a call's answer to each row, in batches. Rows keep their order. */
public final class PredictExec extends CompatExec implements UnaryExecNode {
  private static final long serialVersionUID = 1;

  private final PredictExpression call;
  private final Expression guard;
  private final Attribute answer;
  private final Seq<Attribute> kept;
  private final SparkPlan child;
  private final PredictMetrics predictMetrics;

  /**
   * Public, since Catalyst copies a node by reflection.
   *
   * @param guard where this is not true the inputs are not evaluated, and the answer is null
   * @param kept the child's columns that later operators need
   */
  public PredictExec(
      PredictExpression call,
      Expression guard,
      Attribute answer,
      Seq<Attribute> kept,
      SparkPlan child) {
    this.call = call;
    this.guard = guard;
    this.answer = answer;
    this.kept = kept;
    this.child = child;
    predictMetrics = new PredictMetrics(org.apache.spark.SparkContext$.MODULE$.getActive());
  }

  @Override
  public RDD<InternalRow> doExecute() {
    int batchRows = QuerySettings.current().batchRows();
    var scoring =
        new PredictIterator.Factory(
            call, guard, child.output().toList(), kept, answer, batchRows, predictMetrics);
    return child.execute().mapPartitionsWithEvaluator(scoring, ClassTag.apply(InternalRow.class));
  }

  @Override
  public scala.collection.immutable.Map<String, SQLMetric> metrics() {
    return predictMetrics.byKey();
  }

  @Override
  public Seq<Attribute> output() {
    return PredictIterator.withAnswer(kept, answer);
  }

  @Override
  public AttributeSet producedAttributes() {
    return AttributeSet.apply(answer);
  }

  @Override
  public Partitioning outputPartitioning() {
    return child.outputPartitioning();
  }

  @Override
  public Seq<SortOrder> outputOrdering() {
    return child.outputOrdering().toList();
  }

  @Override
  public Seq<SparkPlan> children() {
    return ScalaCollections.of(List.of(child));
  }

  @Override
  public SparkPlan child() {
    return child;
  }

  @Override
  public SparkPlan withNewChildInternal(SparkPlan newChild) {
    return new PredictExec(call, guard, answer, kept, newChild);
  }

  @Override
  protected SparkPlan withChildren(List<SparkPlan> children) {
    return withNewChildInternal(children.get(0));
  }

  @Override
  public List<Object> fields() {
    return List.of(call, guard, answer, kept, child);
  }
}
