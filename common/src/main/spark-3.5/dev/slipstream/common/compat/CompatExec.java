package dev.slipstream.common.compat;

import java.util.List;
import org.apache.spark.sql.execution.SparkPlan;
import org.jspecify.annotations.Nullable;
import scala.collection.IndexedSeq;

/** A physical operator of Spark 3.5. */
public abstract class CompatExec extends SparkPlan implements CatalystNode {
  private static final long serialVersionUID = 1;

  protected abstract SparkPlan withChildren(List<SparkPlan> children);

  @Override
  public final SparkPlan withNewChildrenInternal(IndexedSeq<SparkPlan> children) {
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
