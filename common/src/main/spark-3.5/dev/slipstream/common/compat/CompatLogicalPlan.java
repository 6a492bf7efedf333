package dev.slipstream.common.compat;

import java.util.List;
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan;
import org.jspecify.annotations.Nullable;
import scala.collection.IndexedSeq;

/** A logical operator of Spark 3.5. */
public abstract class CompatLogicalPlan extends LogicalPlan implements CatalystNode {
  protected abstract LogicalPlan withChildren(List<LogicalPlan> children);

  @Override
  public final LogicalPlan withNewChildrenInternal(IndexedSeq<LogicalPlan> children) {
    return withChildren(ScalaCollections.toList(children));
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
