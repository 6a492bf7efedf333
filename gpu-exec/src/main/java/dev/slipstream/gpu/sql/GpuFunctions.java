package dev.slipstream.gpu.sql;

import dev.slipstream.common.compat.Seqs;
import dev.slipstream.gpu.kernels.KernelProgram;
import dev.slipstream.sql.engine.Callee;
import dev.slipstream.sql.expressions.Calls;
import org.apache.spark.sql.SparkSession;

/** Makes your own CUDA kernels a SQL function. {@code docs/java-api.md} has an example. */
public final class GpuFunctions {
  private GpuFunctions() {}

  /**
   * Registers a temporary function of the session, in place of any with this name. It takes the
   * program's inputs by position or as one struct, and is batched and replayed as a model is.
   */
  public static void register(SparkSession session, String name, KernelProgram program) {
    Callee callee = new Callee.Kernels(name, program);
    session
        .sessionState()
        .functionRegistry()
        .createOrReplaceTempFunction(
            name, arguments -> Calls.kernels(callee, Seqs.toList(arguments)), "java_udf");
  }
}
