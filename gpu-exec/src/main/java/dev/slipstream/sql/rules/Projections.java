package dev.slipstream.sql.rules;

import dev.slipstream.common.compat.ScalaCollections;
import java.util.ArrayList;
import java.util.List;
import org.apache.spark.sql.catalyst.expressions.Alias;
import org.apache.spark.sql.catalyst.expressions.NamedExpression;
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan;
import org.apache.spark.sql.catalyst.plans.logical.Project;

/** Adds the columns that a rule computes to a plan, and takes them away again. */
public final class Projections {
  private Projections() {}

  public static Project adding(LogicalPlan child, List<Alias> computed) {
    List<NamedExpression> columns = new ArrayList<>(ScalaCollections.toList(child.output()));
    columns.addAll(computed);
    return new Project(ScalaCollections.of(columns), child);
  }

  /** The {@code rewritten} plan, without the columns that it has beyond the original's. */
  static LogicalPlan withOutputOf(LogicalPlan original, LogicalPlan rewritten) {
    return rewritten.output().size() == original.output().size()
        ? rewritten
        : new Project(
            ScalaCollections.<NamedExpression>of(ScalaCollections.toList(original.output())),
            rewritten);
  }
}
