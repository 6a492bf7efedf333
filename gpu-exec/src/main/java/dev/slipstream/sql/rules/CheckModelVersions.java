package dev.slipstream.sql.rules;

import dev.slipstream.common.compat.AnalysisErrors;
import dev.slipstream.common.compat.ScalaCollections;
import dev.slipstream.sql.engine.SqlFunctionTarget;
import dev.slipstream.sql.expressions.PredictExpression;
import dev.slipstream.sql.files.ModelVersion;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.spark.sql.catalyst.expressions.Expression;
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan;
import scala.Function1;
import scala.runtime.BoxedUnit;

/** Refuses a query whose calls read one path before and after it was overwritten. */
public final class CheckModelVersions {

  private CheckModelVersions() {}

  public static BoxedUnit check(LogicalPlan query) {
    Map<Object, ModelVersion> byPath = new HashMap<>();
    Function1<LogicalPlan, BoxedUnit> inNode =
        node -> {
          ScalaCollections.toList(node.expressions())
              .forEach(expression -> expression.foreach(part -> note(part, byPath)));
          return BoxedUnit.UNIT;
        };
    query.foreach(inNode);
    ScalaCollections.toList(query.subqueriesAll()).forEach(subquery -> subquery.foreach(inNode));
    return BoxedUnit.UNIT;
  }

  private static BoxedUnit note(Expression node, Map<Object, ModelVersion> byPath) {
    if (node instanceof PredictExpression call
        && call.target() instanceof SqlFunctionTarget.FromFiles model
        && !byPath.computeIfAbsent(keyOf(model), key -> model.version()).equals(model.version())) {
      throw AnalysisErrors.of(
          "the %s changed while this query was being built, so it would use two versions; build it again"
              .formatted(model));
    }
    return BoxedUnit.UNIT;
  }

  /** Calls may choose other files of one folder. */
  private static Object keyOf(SqlFunctionTarget.FromFiles model) {
    return List.of(model.path(), model.file(), model.version().attachedNames());
  }
}
