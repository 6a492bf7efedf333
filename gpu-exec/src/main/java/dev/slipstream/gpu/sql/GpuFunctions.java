package dev.slipstream.gpu.sql;

import dev.slipstream.common.compat.ScalaCollections;
import dev.slipstream.gpu.kernels.KernelProgram;
import dev.slipstream.sql.engine.SqlFunctionTarget;
import dev.slipstream.sql.expressions.FunctionBuilders;
import org.apache.spark.sql.SparkSession;

/**
 * Makes your own CUDA kernels a SQL function. {@code docs/reference/java-api.md} has an example.
 */
public final class GpuFunctions {
  private GpuFunctions() {}

  /**
   * Registers a temporary function of the session, in place of any with this name. It takes the
   * program's inputs by position or as one struct, and is batched and replayed as a model is.
   */
  public static void register(SparkSession session, String name, KernelProgram program) {
    SqlFunctionTarget target = new SqlFunctionTarget.Kernels(name, program);
    session
        .sessionState()
        .functionRegistry()
        .createOrReplaceTempFunction(
            name,
            arguments -> FunctionBuilders.kernels(target, ScalaCollections.toList(arguments)),
            "java_udf");
  }
}
