package dev.slipstream.sql;

import dev.slipstream.common.compat.LinkageCheck;
import dev.slipstream.common.compat.ScalaCollections;
import dev.slipstream.common.compat.SparkVersionCheck;
import dev.slipstream.model.text.TextTask;
import dev.slipstream.sql.engine.SqlFunctionTarget;
import dev.slipstream.sql.expressions.CallArguments;
import dev.slipstream.sql.expressions.FunctionBuilders;
import dev.slipstream.sql.expressions.PredictExpression;
import dev.slipstream.sql.expressions.QuerySettings;
import dev.slipstream.sql.nearest.NearestJoinFunction;
import dev.slipstream.sql.nearest.NearestJoinStrategy;
import dev.slipstream.sql.nearest.ReuseNearestScore;
import dev.slipstream.sql.nearest.RewriteNearestJoins;
import dev.slipstream.sql.nearest.SplitNearestJoins;
import dev.slipstream.sql.rules.BatchModelCalls;
import dev.slipstream.sql.rules.CheckModelVersions;
import dev.slipstream.sql.rules.PullCallsIntoProjections;
import dev.slipstream.sql.rules.PushCallsBelowJoins;
import java.util.List;
import java.util.Optional;
import java.util.function.Function;
import org.apache.spark.sql.SparkSessionExtensions;
import org.apache.spark.sql.catalyst.FunctionIdentifier;
import org.apache.spark.sql.catalyst.expressions.Expression;
import org.apache.spark.sql.catalyst.expressions.ExpressionInfo;
import org.apache.spark.sql.catalyst.rules.Rule;
import org.apache.spark.sql.execution.ColumnarRule;
import org.apache.spark.sql.execution.SparkPlan;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import scala.Tuple3;
import scala.runtime.BoxedUnit;

/**
 * Adds {@code onnx_predict}, the functions of text, the rules that batch them, and
 * nearest-neighbour joins. The plugin lists this in {@code spark.sql.extensions}.
 */
public final class SlipstreamExtensions
    implements scala.Function1<SparkSessionExtensions, BoxedUnit> {
  private static final Logger LOG = LoggerFactory.getLogger(SlipstreamExtensions.class);

  /** The rules see every query, so on a Spark that they do not link with they would fail all. */
  private static final Optional<String> FAULT =
      SparkVersionCheck.current().mismatch().or(() -> LinkageCheck.whyNot("sql"));

  @Override
  public BoxedUnit apply(SparkSessionExtensions extensions) {
    if (FAULT.isPresent()) {
      LOG.warn("Slipstream's SQL functions are left out: {}", FAULT.get());
    } else {
      inject(extensions);
      addNearestJoins(extensions);
    }
    return BoxedUnit.UNIT;
  }

  private static void addFunction(
      SparkSessionExtensions extensions,
      String name,
      String usage,
      Function<List<Expression>, Expression> call) {

    extensions.injectFunction(
        new Tuple3<>(
            new FunctionIdentifier(name),
            describe(PredictExpression.class, name, usage),
            arguments -> call.apply(ScalaCollections.toList(arguments))));
  }

  private static void inject(SparkSessionExtensions extensions) {
    QuerySettings.registerWithSpark();
    addFunction(
        extensions,
        SqlFunctionTarget.Model.FUNCTION,
        "_FUNC_(model_path, input, ...[, nulls => 'missing'][, absent => 'missing' | 'zero']) - Runs an ONNX model on each row, on the GPU if it can.",
        FunctionBuilders::onnxPredict);
    for (TextTask task : TextTask.values()) {
      addFunction(
          extensions, task.functionName(), usageOf(task), all -> FunctionBuilders.text(task, all));
    }
    addFunction(
        extensions,
        CallArguments.OPTION_FUNCTION,
        "_FUNC_(name, value) - Stands for the named argument name => value, which a DataFrame cannot write.",
        CallArguments::option);
    extensions.injectCheckRule(session -> CheckModelVersions::check);
    extensions.injectOptimizerRule(session -> new PullCallsIntoProjections());
    extensions.injectPreCBORule(PushCallsBelowJoins::new);
    extensions.injectColumnar(
        session ->
            new ColumnarRule() {
              @Override
              public Rule<SparkPlan> preColumnarTransitions() {
                return new BatchModelCalls();
              }
            });
  }

  private static String usageOf(TextTask task) {
    String usage =
        switch (task) {
          case EMBED ->
              "_FUNC_(model_folder, text) - Embeds a text with a sentence-transformers model";
          case RERANK ->
              "_FUNC_(model_folder, query, passage) - Scores a pair of texts with a cross-encoder";
          case CLASSIFY ->
              "_FUNC_(model_folder, text) - Gives a text's label, its score, and the scores of all labels";
        };
    return usage + ", on the GPU if it can. Its named arguments are " + task.options() + ".";
  }

  private static void addNearestJoins(SparkSessionExtensions extensions) {
    String name = NearestJoinFunction.NAME;
    String usage = NearestJoinFunction.USAGE + " - Joins each query with its k nearest items.";
    extensions.injectTableFunction(
        new Tuple3<>(
            new FunctionIdentifier(name),
            describe(NearestJoinFunction.class, name, usage),
            arguments -> NearestJoinFunction.plan(ScalaCollections.toList(arguments))));
    extensions.injectPlanNormalizationRule(session -> new RewriteNearestJoins());
    extensions.injectOptimizerRule(session -> new ReuseNearestScore());
    extensions.injectPreCBORule(SplitNearestJoins::new);
    extensions.injectPlannerStrategy(session -> new NearestJoinStrategy());
  }

  private static ExpressionInfo describe(Class<?> type, String name, String usage) {
    return new ExpressionInfo(
        type.getName(), null, name, usage, "", "", "", "", "", "", "java_udf");
  }
}
