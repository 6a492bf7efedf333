package dev.slipstream.sql.nearest;

import dev.slipstream.common.compat.ScalaCollections;
import dev.slipstream.search.Ranking;
import dev.slipstream.search.VectorMetric;
import dev.slipstream.sql.expressions.QuerySettings;
import dev.slipstream.sql.nearest.NearestJoin.JoinSide;
import java.util.List;
import java.util.Map;
import org.apache.spark.sql.catalyst.expressions.Expression;
import org.apache.spark.sql.catalyst.expressions.OuterReference;
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan;
import org.apache.spark.sql.catalyst.rules.Rule;
import org.jspecify.annotations.Nullable;
import scala.Option;

/**
 * Takes over Spark's {@code NEAREST BY} where it ranks by a vector function of one value from each
 * side. It runs after Spark has checked the query, and before the optimizer makes a cross join of
 * it.
 *
 * <p>Spark has these classes from 4.2 on, so they are known here by name and by their fields'
 * places.
 */
public final class RewriteNearestJoins extends Rule<LogicalPlan> {
  private static final String JOIN_CLASS =
      "org.apache.spark.sql.catalyst.plans.logical.NearestByJoin";
  private static final int FIELDS = 7;
  private static final int JOIN_TYPE = 2;
  private static final int K = 4;
  private static final int SCORING = 5;
  private static final int DIRECTION = 6;

  private static final String EXPRESSIONS = "org.apache.spark.sql.catalyst.expressions.";
  private static final Map<String, VectorMetric> METRICS =
      Map.of(
          EXPRESSIONS + "VectorCosineSimilarity", VectorMetric.COSINE,
          EXPRESSIONS + "VectorInnerProduct", VectorMetric.INNER_PRODUCT,
          EXPRESSIONS + "VectorL2Distance", VectorMetric.L2);
  private static final Map<String, Boolean> LARGEST_FIRST =
      Map.of("NearestBySimilarity", true, "NearestByDistance", false);
  private static final Map<String, Boolean> LEFT_OUTER = Map.of("Inner", false, "LeftOuter", true);

  @Override
  public LogicalPlan apply(LogicalPlan plan) {
    return plan.transformUpWithSubqueries(
        scala.Function.unlift(node -> Option.apply(isEligible(node) ? rewrite(node) : null)));
  }

  /** Spark can take apart a correlated subquery only if it knows all of its operators. */
  private static boolean isEligible(LogicalPlan node) {
    return node.getClass().getName().equals(JOIN_CLASS)
        && node.productArity() == FIELDS
        && !node.isStreaming()
        && !node.exists(
            part ->
                part.expressions().exists(each -> each.exists(OuterReference.class::isInstance)))
        && QuerySettings.current().nearestEnabled();
  }

  private static @Nullable LogicalPlan rewrite(LogicalPlan join) {
    Boolean leftOuter = LEFT_OUTER.get(join.productElement(JOIN_TYPE).toString());
    Boolean largestFirst = LARGEST_FIRST.get(join.productElement(DIRECTION).toString());
    VectorMetric metric = METRICS.get(join.productElement(SCORING).getClass().getName());
    if (leftOuter == null
        || largestFirst == null
        || metric == null
        || !(join.productElement(K) instanceof Integer k)
        || !(join.productElement(SCORING) instanceof Expression scoring)
        || !scoring.deterministic()) {
      return null;
    }
    Expression first = scoring.children().head();
    Expression second = scoring.children().last();
    LogicalPlan queries = join.children().head();
    LogicalPlan items = join.children().last();
    boolean queryFirst = isFrom(queries, first) && isFrom(items, second);
    if (!queryFirst && !(isFrom(items, first) && isFrom(queries, second))) {
      return null;
    }
    return NearestJoin.of(
        new Ranking(metric, largestFirst, k),
        leftOuter,
        new JoinSide(queries, queryFirst ? first : second),
        new JoinSide(items, queryFirst ? second : first),
        (query, item) ->
            scoring.withNewChildren(
                ScalaCollections.of(queryFirst ? List.of(query, item) : List.of(item, query))),
        ScalaCollections.toList(join.output()));
  }

  private static boolean isFrom(LogicalPlan side, Expression operand) {
    return operand.references().subsetOf(side.outputSet());
  }
}
