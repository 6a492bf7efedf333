package dev.slipstream.gpu.sql;

import org.apache.spark.sql.SparkSessionExtensions;
import org.apache.spark.sql.catalyst.FunctionIdentifier;
import org.apache.spark.sql.catalyst.expressions.ExpressionInfo;
import org.apache.spark.sql.catalyst.rules.Rule;
import org.apache.spark.sql.execution.ColumnarRule;
import org.apache.spark.sql.execution.SparkPlan;
import scala.Tuple3;
import scala.runtime.BoxedUnit;

/**
 * Adds {@code onnx_predict} and the rules that batch it. The plugin lists this in {@code
 * spark.sql.extensions}.
 */
public final class SlipstreamExtensions
    implements scala.Function1<SparkSessionExtensions, BoxedUnit> {
  @Override
  public BoxedUnit apply(SparkSessionExtensions extensions) {
    String name = Callee.Model.FUNCTION;
    extensions.injectFunction(
        new Tuple3<>(
            new FunctionIdentifier(name),
            new ExpressionInfo(
                Predict.class.getName(),
                null,
                name,
                "_FUNC_(model_path, input, ...) - Runs an ONNX model on each row, on the GPU if it can.",
                "",
                "",
                "",
                "",
                "",
                "",
                "java_udf"),
            arguments -> Calls.onnxPredict(Seqs.toList(arguments))));
    extensions.injectCheckRule(session -> OneVersion::check);
    extensions.injectOptimizerRule(session -> new AggregateInputs());
    extensions.injectColumnar(
        session ->
            new ColumnarRule() {
              @Override
              public Rule<SparkPlan> preColumnarTransitions() {
                return new CallBatching();
              }
            });
    return BoxedUnit.UNIT;
  }
}
