package dev.slipstream.gpu.sql;

import dev.slipstream.gpu.kernels.KernelProgram;
import dev.slipstream.gpu.tensor.Engine;
import dev.slipstream.gpu.tensor.Signature;
import java.io.Serializable;

/** What a SQL function runs. Two that are equal give the same answers. */
public sealed interface Callee extends Serializable permits Callee.Model, Callee.Kernels {
  String functionName();

  Signature signature();

  /** Returns a handle for the calling task to close. */
  Engine open();

  /** Whether the driver, which has no GPU, may evaluate it. */
  boolean runsOnCpu();

  /** One version of a model's files. */
  record Model(String path, ModelVersion version, boolean runsOnCpu) implements Callee {
    static final String FUNCTION = "onnx_predict";

    @Override
    public String functionName() {
      return FUNCTION;
    }

    @Override
    public Signature signature() {
      return version.signature();
    }

    @Override
    public Engine open() {
      return new ModelHandle(this);
    }

    @Override
    public String toString() {
      return "model " + path;
    }
  }

  /** A user's kernels, under the name that they were registered with. */
  record Kernels(String functionName, KernelProgram program) implements Callee {
    @Override
    public Signature signature() {
      return program.signature();
    }

    @Override
    public Engine open() {
      return ExecutorEngines.current().forKernels(program, ExecutorEngines.taskAddresses());
    }

    @Override
    public boolean runsOnCpu() {
      return false;
    }

    @Override
    public String toString() {
      return "function " + functionName;
    }
  }
}
