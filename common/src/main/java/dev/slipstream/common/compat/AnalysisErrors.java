package dev.slipstream.common.compat;

import org.apache.spark.sql.AnalysisException;
import org.apache.spark.unsafe.Platform;
import scala.Option;

/** Fails a query's analysis. */
public final class AnalysisErrors {
  /** PySpark 4 cannot show an error that has no class. Each Spark has this one for any text. */
  private static final String ANY_MESSAGE = "_LEGACY_ERROR_TEMP_1332";

  private AnalysisErrors() {}

  /** Never returns. Spark's exception is checked, and nothing in Catalyst declares it. */
  public static RuntimeException of(String message) {
    Platform.throwException(
        new AnalysisException(
            message,
            Option.empty(),
            Option.empty(),
            Option.empty(),
            Option.apply(ANY_MESSAGE),
            new scala.collection.immutable.Map.Map1<>("errorMessage", message),
            new org.apache.spark.QueryContext[0]));
    throw new AssertionError("unreachable");
  }
}
