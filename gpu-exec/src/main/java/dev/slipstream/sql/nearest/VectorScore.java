package dev.slipstream.sql.nearest;

import dev.slipstream.common.compat.CompatExpression;
import dev.slipstream.common.compat.ScalaCollections;
import dev.slipstream.search.VectorMetric;
import dev.slipstream.sql.nearest.exec.RowBlock;
import java.io.Serializable;
import java.util.List;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.Expression;
import org.apache.spark.sql.catalyst.expressions.codegen.CodegenContext;
import org.apache.spark.sql.catalyst.expressions.codegen.CodegenFallback;
import org.apache.spark.sql.catalyst.expressions.codegen.ExprCode;
import org.apache.spark.sql.catalyst.util.ArrayData;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.DataTypes;
import org.jspecify.annotations.Nullable;
import scala.collection.immutable.Seq;

/** What Spark 4.3's vector functions give, to the bit, for the versions that lack them. */
public final class VectorScore extends CompatExpression implements CodegenFallback, Serializable {
  private static final long serialVersionUID = 1;

  /** Spark adds up so many terms before it adds them to the total, and rounding depends on that. */
  private static final int TERMS_PER_GROUP = 8;

  private final VectorMetric metric;
  private final Expression left;
  private final Expression right;

  public VectorScore(VectorMetric metric, Expression left, Expression right) {
    this.metric = metric;
    this.left = left;
    this.right = right;
  }

  @Override
  public @Nullable Object eval(@Nullable InternalRow row) {
    if (!(left.eval(row) instanceof ArrayData first
        && right.eval(row) instanceof ArrayData second)) {
      return null;
    }
    if (first.numElements() != second.numElements()) {
      throw new IllegalArgumentException(
          "the vectors of nearest_join must have the same dimension, but a query has %d and an item %d"
              .formatted(first.numElements(), second.numElements()));
    }
    float[] a = RowBlock.elementsOf(first);
    float[] b = RowBlock.elementsOf(second);
    if (a == null || b == null) {
      return null;
    }
    if (metric != VectorMetric.COSINE) {
      return (float) (metric == VectorMetric.L2 ? Math.sqrt(sum(a, b)) : sum(a, b));
    }
    double norms = Math.sqrt(sum(a, a) * sum(b, b));
    return norms == 0 ? null : (float) (sum(a, b) / norms);
  }

  private double sum(float[] a, float[] b) {
    double total = 0;
    for (int at = 0; at < a.length; ) {
      int end = at + (a.length - at >= TERMS_PER_GROUP ? TERMS_PER_GROUP : 1);
      double group = 0;
      for (; at < end; at++) {
        double difference = (double) a[at] - b[at];
        group += metric == VectorMetric.L2 ? difference * difference : (double) a[at] * b[at];
      }
      total += group;
    }
    return total;
  }

  @Override
  public ExprCode doGenCode(CodegenContext context, ExprCode code) {
    return CodegenFallback.super.doGenCode(context, code);
  }

  @Override
  public boolean nullable() {
    return true;
  }

  @Override
  public DataType dataType() {
    return DataTypes.FloatType;
  }

  @Override
  public Seq<Expression> children() {
    return ScalaCollections.of(List.of(left, right));
  }

  @Override
  protected Expression withChildren(List<Expression> children) {
    return new VectorScore(metric, children.get(0), children.get(1));
  }

  @Override
  public List<Object> fields() {
    return List.of(metric, left, right);
  }
}
