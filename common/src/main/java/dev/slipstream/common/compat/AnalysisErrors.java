package dev.slipstream.common.compat;

import org.apache.spark.sql.AnalysisException;
import org.apache.spark.unsafe.Platform;
import scala.Option;

/** Fails a query's analysis. */
public final class AnalysisErrors {
  private AnalysisErrors() {}

  /** Never returns. Spark's exception is checked, and nothing in Catalyst declares it. */
  public static RuntimeException of(String message) {
    Platform.throwException(
        new AnalysisException(
            message,
            Option.empty(),
            Option.empty(),
            Option.empty(),
            Option.empty(),
            scala.collection.immutable.Map$.MODULE$.empty(),
            new org.apache.spark.QueryContext[0]));
    throw new AssertionError("unreachable");
  }
}
