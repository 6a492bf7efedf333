package dev.slipstream.sql.engine;

import dev.slipstream.common.conf.GpuPrecision;
import dev.slipstream.gpu.kernels.KernelProgram;
import dev.slipstream.gpu.runtime.Engines;
import dev.slipstream.model.engine.Engine;
import dev.slipstream.model.tensor.Signature;
import dev.slipstream.model.text.Encoder;
import dev.slipstream.model.text.PooledModel;
import dev.slipstream.model.text.TextEngine;
import dev.slipstream.sql.files.ModelVersion;
import java.io.IOException;
import java.io.Serializable;
import java.nio.file.Files;
import java.nio.file.Path;

/** What a SQL function runs. Two that are equal give the same answers. */
public sealed interface Callee extends Serializable permits Callee.Stored, Callee.Kernels {
  String functionName();

  Signature signature();

  /** Returns a handle for the calling task to close. */
  Engine open();

  /** Whether the driver, which has no GPU, may evaluate it. */
  boolean runsOnCpu();

  /** The most rows in a task's first batch. Each later one may have four times as many. */
  default int firstBatchRows() {
    return Integer.MAX_VALUE;
  }

  /** One version of the files at a path. */
  sealed interface Stored extends Callee {
    String path();

    ModelVersion version();

    GpuPrecision precision();

    /** Writes the model that is to run, and returns its file. */
    Path writeTo(Path folder) throws IOException;

    Engine open(Engines.Source source);

    @Override
    default Engine open() {
      return new ModelHandle(this);
    }
  }

  /** An encoder's folder. */
  record Text(
      String path, ModelVersion version, Encoder encoder, GpuPrecision precision, boolean runsOnCpu)
      implements Stored {
    public static final String FUNCTION = "embed_text";

    /** A text takes a CPU milliseconds, and a query may want only a few. */
    private static final int FIRST_BATCH_ROWS = 32;

    @Override
    public String functionName() {
      return FUNCTION;
    }

    @Override
    public Signature signature() {
      return TextEngine.SIGNATURE;
    }

    @Override
    public int firstBatchRows() {
      return FIRST_BATCH_ROWS;
    }

    @Override
    public Path writeTo(Path folder) throws IOException {
      Path file = folder.resolve("model.onnx");
      version.writeSideFiles(folder);
      PooledModel.write(version.model(), encoder, file);
      return file;
    }

    @Override
    public Engine open(Engines.Source source) {
      return ExecutorEngines.current()
          .forText(source, encoder, version::tokenizer, ExecutorEngines.taskAddresses());
    }

    @Override
    public String toString() {
      return "model " + path;
    }
  }

  /** An ONNX file. */
  record Model(String path, ModelVersion version, GpuPrecision precision, boolean runsOnCpu)
      implements Stored {
    public static final String FUNCTION = "onnx_predict";

    @Override
    public String functionName() {
      return FUNCTION;
    }

    @Override
    public Signature signature() {
      return version.signature();
    }

    @Override
    public Path writeTo(Path folder) throws IOException {
      version.writeSideFiles(folder);
      return Files.write(
          folder.resolve(path.substring(path.lastIndexOf('/') + 1)), version.model());
    }

    @Override
    public Engine open(Engines.Source source) {
      return ExecutorEngines.current().forModel(source, ExecutorEngines.taskAddresses());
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
