package dev.slipstream.common.compat;

import java.util.List;
import org.apache.spark.sql.catalyst.expressions.Expression;
import org.jspecify.annotations.Nullable;
import scala.collection.immutable.IndexedSeq;

/** An expression of Spark 4 that is costly and can fail. */
public abstract class CompatExpression extends Expression implements CatalystNode {
  protected abstract Expression withChildren(List<Expression> children);

  @Override
  public final Expression withNewChildrenInternal(IndexedSeq<Expression> children) {
    return withChildren(ScalaCollections.toList(children));
  }

  @Override
  public final boolean expensive() {
    return true;
  }

  /** Keeps a filter from moving below a join that would have removed its bad rows. */
  @Override
  public final boolean throwable() {
    return true;
  }

  @Override
  public final boolean equals(@Nullable Object other) {
    return hasFieldsOf(other);
  }

  @Override
  public final int hashCode() {
    return fields().hashCode();
  }
}
