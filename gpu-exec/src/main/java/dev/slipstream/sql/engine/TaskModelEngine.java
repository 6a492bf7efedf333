package dev.slipstream.sql.engine;

import dev.slipstream.gpu.runtime.EngineRegistry.ModelSource;
import dev.slipstream.model.engine.EngineMetrics;
import dev.slipstream.model.engine.InferenceEngine;
import dev.slipstream.model.tensor.Tensor;
import dev.slipstream.sql.engine.SqlFunctionTarget.FromFiles;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.apache.spark.SparkEnv;
import org.jspecify.annotations.Nullable;

/**
 * One task's use of a model. If the executor has yet to load it, its files are on disk for just
 * this long.
 */
final class TaskModelEngine implements InferenceEngine {
  private final FromFiles model;
  private final InferenceEngine engine;
  private @Nullable Path folder;
  private @Nullable Path file;

  TaskModelEngine(FromFiles model) {
    this.model = model;
    try {
      engine =
          model.open(new ModelSource(model.version().hash(), model.precision(), this::localFile));
    } catch (Throwable e) {
      deleteFiles();
      throw e;
    }
  }

  private synchronized Path localFile() throws IOException {
    if (file == null) {
      folder =
          Files.createTempDirectory(
              Path.of(SparkEnv.get().blockManager().getLocalDiskDirs()[0]), "slipstream-model");
      file = model.writeTo(folder);
    }
    return file;
  }

  @Override
  public Pending submit(List<Tensor> inputs, EngineMetrics metrics) {
    return engine.submit(inputs, metrics);
  }

  @Override
  public void close() {
    try {
      engine.close();
    } finally {
      deleteFiles();
    }
  }

  private synchronized void deleteFiles() {
    if (folder != null) {
      org.apache.hadoop.fs.FileUtil.fullyDelete(folder.toFile());
    }
  }
}
