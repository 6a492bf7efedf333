package dev.slipstream.sql.rules;

import dev.slipstream.common.compat.ScalaCollections;
import dev.slipstream.sql.expressions.GeneratedColumnNames;
import dev.slipstream.sql.expressions.PredictExpression;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.catalyst.expressions.Alias;
import org.apache.spark.sql.catalyst.expressions.And;
import org.apache.spark.sql.catalyst.expressions.Attribute;
import org.apache.spark.sql.catalyst.expressions.BinaryComparison;
import org.apache.spark.sql.catalyst.expressions.EqualNullSafe;
import org.apache.spark.sql.catalyst.expressions.EqualTo;
import org.apache.spark.sql.catalyst.expressions.Expression;
import org.apache.spark.sql.catalyst.expressions.Literal;
import org.apache.spark.sql.catalyst.expressions.NamedExpression;
import org.apache.spark.sql.catalyst.expressions.Not;
import org.apache.spark.sql.catalyst.expressions.OuterReference;
import org.apache.spark.sql.catalyst.expressions.PlanExpression;
import org.apache.spark.sql.catalyst.plans.InnerLike;
import org.apache.spark.sql.catalyst.plans.LeftExistence;
import org.apache.spark.sql.catalyst.plans.LeftOuter$;
import org.apache.spark.sql.catalyst.plans.RightOuter$;
import org.apache.spark.sql.catalyst.plans.logical.Filter;
import org.apache.spark.sql.catalyst.plans.logical.Join;
import org.apache.spark.sql.catalyst.plans.logical.JoinHint;
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan;
import org.apache.spark.sql.catalyst.plans.logical.Project;
import org.apache.spark.sql.catalyst.plans.logical.RepartitionByExpression;
import org.apache.spark.sql.catalyst.plans.logical.Sort;
import org.apache.spark.sql.catalyst.rules.Rule;
import org.apache.spark.sql.internal.SQLConf;
import org.jspecify.annotations.Nullable;
import scala.Option;

/**
 * Moves a call that reads one side of a cross join to that side, where it runs once for each row
 * and not for each pair. Spark's own plan for {@code NEAREST BY} is such a join.
 *
 * <p>A join that picks among the pairs keeps its calls, since it may pick very few.
 */
public final class PushCallsBelowJoins extends Rule<LogicalPlan> {
  private final SparkSession session;

  public PushCallsBelowJoins(SparkSession session) {
    this.session = session;
  }

  @Override
  public LogicalPlan apply(LogicalPlan plan) {
    return BatchModelCalls.canBatch(plan) ? rewrite(plan) : plan;
  }

  private LogicalPlan rewrite(LogicalPlan node) {
    List<LogicalPlan> chain = new ArrayList<>();
    LogicalPlan below = node;
    while (below instanceof Project || below instanceof Sort || below instanceof Filter) {
      chain.add(below);
      below = below.children().head();
    }
    LogicalPlan pushed = below instanceof Join join ? push(chain, join) : null;
    // The lower nodes of the chain may have calls of their own.
    return (pushed != null ? pushed : node).mapChildren(this::rewrite);
  }

  /** Null if no call can move. */
  private @Nullable LogicalPlan push(List<LogicalPlan> chain, Join join) {
    LogicalPlan top = chain.isEmpty() ? join : chain.get(0);
    Map<Boolean, List<Expression>> conjuncts =
        conjunctsOf(join).collect(Collectors.partitioningBy(PredictExpression::isIn));
    if (!keepsMostPairs(join, conjuncts.getOrDefault(false, List.of()))) {
      return null;
    }
    List<Expression> withCalls = conjuncts.getOrDefault(true, List.of());
    // These give a row once at most.
    if (LeftExistence.unapply(join.joinType()).isDefined() && withCalls.isEmpty()) {
      return null;
    }
    // What comes after the first condition is reached by only some pairs.
    LogicalPlan first =
        chain.stream().filter(Filter.class::isInstance).reduce((upper, lower) -> lower).orElse(top);
    List<Expression> reached =
        withCalls.isEmpty()
            ? ScalaCollections.toList(first.expressions())
            : withCalls.subList(0, 1);
    boolean isInner = join.joinType() instanceof InnerLike;
    boolean readsPairs = isInner || !withCalls.isEmpty();
    List<Alias> left =
        callsOn(join.left(), reached, readsPairs || join.joinType().equals(LeftOuter$.MODULE$));
    List<Alias> right =
        callsOn(join.right(), reached, readsPairs || join.joinType().equals(RightOuter$.MODULE$));
    List<Alias> moved = Stream.concat(left.stream(), right.stream()).toList();
    if (moved.isEmpty()) {
      return null;
    }
    boolean isCartesian = isInner && isCartesianProduct(join);
    LogicalPlan plan =
        withAnswers(join, moved)
            .withNewChildren(
                ScalaCollections.of(
                    List.of(
                        withCalls(join.left(), left, isCartesian),
                        withCalls(join.right(), right, isCartesian))));
    // Above an outer join, a call of its condition also meets rows of nulls.
    return Projections.withOutputOf(
        top, above(chain, plan, isInner || withCalls.isEmpty() ? moved : List.of()));
  }

  /** Puts the chain back. Its projections pass the answers on. */
  private static LogicalPlan above(List<LogicalPlan> chain, LogicalPlan join, List<Alias> moved) {
    LogicalPlan plan = join;
    for (int index = chain.size() - 1; index >= 0; index--) {
      LogicalPlan node =
          withAnswers(chain.get(index), moved).withNewChildren(ScalaCollections.of(List.of(plan)));
      if (node instanceof Project project && index > 0) {
        List<NamedExpression> columns =
            new ArrayList<>(ScalaCollections.toList(project.projectList()));
        moved.forEach(call -> columns.add(call.toAttribute()));
        node = new Project(ScalaCollections.of(columns), plan);
      }
      plan = node;
    }
    return plan;
  }

  private static Stream<Expression> conjunctsOf(Join join) {
    return join.condition().isDefined() ? conjunctsOf(join.condition().get()) : Stream.empty();
  }

  private static Stream<Expression> conjunctsOf(Expression condition) {
    return condition instanceof And both
        ? Stream.concat(conjunctsOf(both.left()), conjunctsOf(both.right()))
        : Stream.of(condition);
  }

  /** No condition, or {@code a.id < b.id} or {@code a.id <> b.id} on a table and itself. */
  private static boolean keepsMostPairs(Join join, List<Expression> conjuncts) {
    if (conjuncts.size() != 1) {
      return conjuncts.isEmpty();
    }
    Expression only = conjuncts.get(0);
    Expression comparison = only instanceof Not not ? not.child() : only;
    boolean isEquality = comparison instanceof EqualTo || comparison instanceof EqualNullSafe;
    LogicalPlan left = unpruned(join.left());
    LogicalPlan right = unpruned(join.right());
    if (!(comparison instanceof BinaryComparison)
        || isEquality != only instanceof Not
        || !left.sameResult(right)) {
      return false;
    }
    int place =
        left.output().indexWhere(column -> comparison.children().exists(column::semanticEquals));
    return place >= 0 && comparison.children().exists(right.output().apply(place)::semanticEquals);
  }

  private static LogicalPlan unpruned(LogicalPlan side) {
    return side instanceof Project project
            && project.projectList().forall(Attribute.class::isInstance)
        ? project.child()
        : side;
  }

  /**
   * The calls that can move to one side.
   *
   * @param meetsRealRowsOnly false if an outer join may put nulls for the side's columns
   */
  private static List<Alias> callsOn(
      LogicalPlan side, List<Expression> reached, boolean meetsRealRowsOnly) {
    List<Alias> calls = new ArrayList<>();
    Deque<Expression> open = new ArrayDeque<>(reached);
    while (!open.isEmpty()) {
      Expression node = open.pop();
      if (node instanceof PredictExpression call
          && readsOnly(side, call)
          && (meetsRealRowsOnly || givesNullForNulls(call))) {
        if (calls.stream().noneMatch(earlier -> earlier.child().semanticEquals(call))) {
          calls.add(GeneratedColumnNames.alias(call));
        }
      } else {
        open.addAll(ConditionalBranches.alwaysReached(node));
      }
    }
    return calls;
  }

  private static boolean readsOnly(LogicalPlan side, PredictExpression call) {
    return call.deterministic()
        && !call.references().isEmpty()
        && call.references().subsetOf(side.outputSet())
        && !call.exists(part -> part instanceof PlanExpression || part instanceof OuterReference);
  }

  private static boolean givesNullForNulls(PredictExpression call) {
    Expression onNulls =
        call.transformUp(
            scala.Function.unlift(
                part ->
                    Option.<Expression>apply(
                        part instanceof Attribute ? new Literal(null, part.dataType()) : null)));
    try {
      return onNulls.children().forall(Expression::foldable)
          && ((PredictExpression) onNulls).isNullFor(null);
    } catch (RuntimeException e) {
      // The query fails so too, if it has such a row.
      return false;
    }
  }

  private static LogicalPlan withAnswers(LogicalPlan node, List<Alias> moved) {
    return node.transformExpressionsDown(
        scala.Function.unlift(
            part ->
                Option.<Expression>apply(
                    moved.stream()
                        .filter(
                            call ->
                                part instanceof PredictExpression
                                    && call.child().semanticEquals(part))
                        .findFirst()
                        .map(Alias::toAttribute)
                        .orElse(null))));
  }

  /**
   * Whether neither side is small enough to be broadcast, and Spark sizes a shuffle's partitions
   * itself.
   */
  private boolean isCartesianProduct(Join join) {
    SQLConf conf = SQLConf.get();
    return conf.adaptiveExecutionEnabled()
        && !join.isStreaming()
        && join.hint().equals(JoinHint.NONE())
        && join.children()
            .forall(
                side ->
                    ScanPushDown.of(session, side).stats().sizeInBytes().doubleValue()
                        > conf.autoBroadcastJoinThreshold());
  }

  /**
   * A Cartesian product computes a partition anew for each of the other side's, but not across a
   * shuffle.
   */
  private static LogicalPlan withCalls(LogicalPlan side, List<Alias> calls, boolean shuffles) {
    if (calls.isEmpty()) {
      return side;
    }
    LogicalPlan computed = Projections.adding(side, calls);
    return shuffles
        ? new RepartitionByExpression(
            ScalaCollections.of(List.of()), computed, Option.empty(), Option.empty())
        : computed;
  }
}
