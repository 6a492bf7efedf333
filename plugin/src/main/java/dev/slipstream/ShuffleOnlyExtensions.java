package dev.slipstream;

import dev.slipstream.common.compat.AnalysisErrors;
import dev.slipstream.common.compat.BuildInfo;
import java.util.List;
import org.apache.spark.sql.SparkSessionExtensions;
import org.apache.spark.sql.catalyst.FunctionIdentifier;
import org.apache.spark.sql.catalyst.expressions.ExpressionInfo;
import org.slf4j.LoggerFactory;
import scala.Function1;
import scala.Tuple3;
import scala.runtime.BoxedUnit;

/**
 * In the jar that holds the shuffle alone, makes each SQL function an error that names the full
 * jar.
 */
public final class ShuffleOnlyExtensions implements Function1<SparkSessionExtensions, BoxedUnit> {
  private static final List<String> FUNCTIONS =
      List.of("onnx_predict", "embed_text", "rerank_text", "classify_text", "slipstream_option");

  @Override
  public BoxedUnit apply(SparkSessionExtensions extensions) {
    try {
      for (String name : FUNCTIONS) {
        extensions.injectFunction(refusal(name));
      }
      extensions.injectTableFunction(refusal("nearest_join"));
    } catch (LinkageError e) {
      // A better error is not worth a session that cannot start.
      LoggerFactory.getLogger(getClass())
          .debug("This build of Spark takes no functions of ours", e);
    }
    return BoxedUnit.UNIT;
  }

  private static <A, R> Tuple3<FunctionIdentifier, ExpressionInfo, Function1<A, R>> refusal(
      String name) {
    return new Tuple3<>(
        new FunctionIdentifier(name),
        new ExpressionInfo(ShuffleOnlyExtensions.class.getName(), name),
        arguments -> {
          throw AnalysisErrors.of(BuildInfo.CURRENT.needsFullJar(name));
        });
  }
}
