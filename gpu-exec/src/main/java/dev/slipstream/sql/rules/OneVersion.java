package dev.slipstream.sql.rules;

import dev.slipstream.common.compat.Seqs;
import dev.slipstream.sql.engine.Callee;
import dev.slipstream.sql.expressions.Predict;
import dev.slipstream.sql.expressions.Refusal;
import dev.slipstream.sql.files.ModelVersion;
import java.util.HashMap;
import java.util.Map;
import org.apache.spark.sql.catalyst.expressions.Expression;
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan;
import scala.Function1;
import scala.runtime.BoxedUnit;

/** Refuses a query whose calls read one path before and after it was overwritten. */
public final class OneVersion {
  private final Map<String, ModelVersion> byPath = new HashMap<>();

  private OneVersion() {}

  public static BoxedUnit check(LogicalPlan query) {
    OneVersion seen = new OneVersion();
    Function1<LogicalPlan, BoxedUnit> inNode =
        node -> {
          Seqs.toList(node.expressions()).forEach(expression -> expression.foreach(seen::note));
          return BoxedUnit.UNIT;
        };
    query.foreach(inNode);
    Seqs.toList(query.subqueriesAll()).forEach(subquery -> subquery.foreach(inNode));
    return BoxedUnit.UNIT;
  }

  private BoxedUnit note(Expression node) {
    if (node instanceof Predict call
        && call.callee() instanceof Callee.Stored model
        && !byPath.computeIfAbsent(model.path(), path -> model.version()).equals(model.version())) {
      throw Refusal.of(
          "the "
              + model
              + " changed while this query was being built, so it would use two versions; build it again");
    }
    return BoxedUnit.UNIT;
  }
}
