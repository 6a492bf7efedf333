package dev.slipstream.sql.engine;

import dev.slipstream.common.conf.GpuPrecision;
import dev.slipstream.gpu.kernels.KernelProgram;
import dev.slipstream.gpu.runtime.EngineRegistry;
import dev.slipstream.model.engine.InferenceEngine;
import dev.slipstream.model.onnx.ModelFolder;
import dev.slipstream.model.tensor.ModelSignature;
import dev.slipstream.model.text.EncoderConfig;
import dev.slipstream.model.text.EncoderFolder;
import dev.slipstream.model.text.TextTask;
import dev.slipstream.sql.files.ModelVersion;
import java.io.IOException;
import java.io.OutputStream;
import java.io.Serializable;
import java.nio.file.Files;
import java.nio.file.Path;

/** What a SQL function runs. Two that are equal give the same answers. */
public sealed interface SqlFunctionTarget extends Serializable {
  String functionName();

  ModelSignature signature();

  /** Returns a handle for the calling task to close. */
  InferenceEngine open();

  /** Whether the driver, which has no GPU, may evaluate it. */
  boolean runsOnCpu();

  /** The most rows in a task's first batch. Each later one may have four times as many. */
  default int firstBatchRows() {
    return Integer.MAX_VALUE;
  }

  /** One version of the files at a path. */
  sealed interface FromFiles extends SqlFunctionTarget {
    String path();

    ModelVersion version();

    /** The ONNX file, within the path where that is a folder. */
    String file();

    GpuPrecision precision();

    /** Writes the model that is to run, and returns its file. */
    Path writeTo(Path folder) throws IOException;

    InferenceEngine open(EngineRegistry.ModelSource source);

    @Override
    default InferenceEngine open() {
      return new TaskModelEngine(this);
    }
  }

  /** An encoder's folder. */
  record Text(
      TextTask task,
      String path,
      String file,
      ModelVersion version,
      EncoderConfig encoder,
      GpuPrecision precision,
      boolean runsOnCpu)
      implements FromFiles {

    /** A text takes a CPU milliseconds, and a query may want only a few. */
    private static final int FIRST_BATCH_ROWS = 32;

    @Override
    public String functionName() {
      return task.functionName();
    }

    @Override
    public ModelSignature signature() {
      return encoder.signature();
    }

    @Override
    public int firstBatchRows() {
      return FIRST_BATCH_ROWS;
    }

    @Override
    public Path writeTo(Path folder) throws IOException {
      Path written = folder.resolve(ModelFolder.USUAL_FILE);
      version.writeSideFiles(folder);
      try (OutputStream out = Files.newOutputStream(written)) {
        encoder.writeModel(version.model(), version::attached, out);
      }
      return written;
    }

    @Override
    public InferenceEngine open(EngineRegistry.ModelSource source) {
      return ExecutorEngines.current()
          .forText(
              source,
              encoder,
              () -> version.attached(EncoderFolder.TOKENIZER),
              ExecutorEngines.taskAddresses());
    }

    @Override
    public String toString() {
      return "model " + path;
    }
  }

  /** An ONNX file. */
  record Model(
      String path, String file, ModelVersion version, GpuPrecision precision, boolean runsOnCpu)
      implements FromFiles {
    public static final String FUNCTION = "onnx_predict";

    @Override
    public String functionName() {
      return FUNCTION;
    }

    @Override
    public ModelSignature signature() {
      return version.signature();
    }

    @Override
    public Path writeTo(Path folder) throws IOException {
      version.writeSideFiles(folder);
      return Files.write(folder.resolve(file), version.model());
    }

    @Override
    public InferenceEngine open(EngineRegistry.ModelSource source) {
      return ExecutorEngines.current().forModel(source, ExecutorEngines.taskAddresses());
    }

    @Override
    public String toString() {
      return "model " + path;
    }
  }

  /** A user's kernels, under the name that they were registered with. */
  record Kernels(String functionName, KernelProgram program) implements SqlFunctionTarget {
    @Override
    public ModelSignature signature() {
      return program.signature();
    }

    @Override
    public InferenceEngine open() {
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
