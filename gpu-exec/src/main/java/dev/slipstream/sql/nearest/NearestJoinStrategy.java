package dev.slipstream.sql.nearest;

import dev.slipstream.common.compat.ScalaCollections;
import java.util.List;
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan;
import org.apache.spark.sql.execution.SparkPlan;
import org.apache.spark.sql.execution.SparkStrategy;
import scala.collection.immutable.Seq;

/** Plans the two halves of a join. */
public final class NearestJoinStrategy extends SparkStrategy {
  @Override
  public Seq<SparkPlan> apply(LogicalPlan plan) {
    if (plan instanceof NearestSearch search) {
      return ScalaCollections.of(List.of(search.toPhysical(this)));
    }
    return ScalaCollections.of(
        plan instanceof NearestMerge merge ? List.of(merge.toPhysical(this)) : List.of());
  }
}
