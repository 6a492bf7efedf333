package dev.slipstream.common.compat;

import java.util.List;
import org.apache.spark.sql.catalyst.expressions.Ascending$;
import org.apache.spark.sql.catalyst.expressions.Descending$;
import org.apache.spark.sql.catalyst.expressions.Expression;
import org.apache.spark.sql.catalyst.expressions.NullsFirst$;
import org.apache.spark.sql.catalyst.expressions.SortOrder;
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan;
import org.apache.spark.sql.catalyst.plans.logical.Sort;
import org.apache.spark.sql.catalyst.plans.physical.ClusteredDistribution;
import org.apache.spark.sql.catalyst.plans.physical.Distribution;
import scala.Option;

/** Makes the parts of a query's plan whose constructors differ between versions. */
public final class SparkPlans {
  private static final VersionedMethod SORT =
      VersionedMethod.constructor(Sort.class, "Seq boolean LogicalPlan", "Option");
  private static final VersionedMethod CLUSTERED =
      VersionedMethod.constructor(ClusteredDistribution.class, "Seq boolean Option", "boolean");

  private SparkPlans() {}

  public static SortOrder nullsFirst(Expression key, boolean descending) {
    return new SortOrder(
        key,
        descending ? Descending$.MODULE$ : Ascending$.MODULE$,
        NullsFirst$.MODULE$,
        ScalaCollections.of(List.of()));
  }

  public static LogicalPlan sortWithinPartitions(Expression key, LogicalPlan child) {
    return (LogicalPlan)
        SORT.call(
            null,
            ScalaCollections.of(List.of(nullsFirst(key, false))),
            false,
            child,
            Option.empty());
  }

  public static Distribution clusteredBy(Expression key) {
    return (Distribution)
        CLUSTERED.call(null, ScalaCollections.of(List.of(key)), false, Option.empty(), false);
  }
}
