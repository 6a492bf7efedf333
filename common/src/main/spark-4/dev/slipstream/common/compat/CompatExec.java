package dev.slipstream.common.compat;

import java.util.Collections;
import java.util.List;
import org.apache.spark.sql.catalyst.expressions.SortOrder;
import org.apache.spark.sql.execution.SparkPlan;
import org.jspecify.annotations.Nullable;
import scala.collection.immutable.IndexedSeq;
import scala.collection.immutable.Seq;

/** A physical operator of Spark 4. */
public abstract class CompatExec extends SparkPlan implements CatalystNode {
  private static final long serialVersionUID = 1;

  protected abstract SparkPlan withChildren(List<SparkPlan> children);

  /** The order in which each child's rows must come. */
  protected List<SortOrder> childOrdering() {
    return List.of();
  }

  @Override
  public final Seq<Seq<SortOrder>> requiredChildOrdering() {
    return ScalaCollections.of(
        Collections.nCopies(children().size(), ScalaCollections.of(childOrdering())));
  }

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
