package dev.slipstream.gpu.exec;

import dev.slipstream.gpu.cpu.CpuEngine;
import dev.slipstream.gpu.onnx.OnnxModel;
import dev.slipstream.gpu.plan.OnnxProgram;
import dev.slipstream.gpu.tensor.Engine;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Path;
import java.util.concurrent.Callable;
import java.util.function.LongSupplier;
import org.jspecify.annotations.Nullable;

/** One ONNX model, as all of an executor's tasks share it. Any thread may use it. */
final class Model implements AutoCloseable {
  private static final int HASH_DIGITS_IN_NAME = 8;

  private final OnnxModel onnx;
  private final Workload workload;
  private @Nullable Engine cpu;

  private Model(OnnxModel onnx, Workload workload) {
    this.onnx = onnx;
    this.workload = workload;
  }

  static Model load(String contentHash, Callable<Path> localFile, LongSupplier clockNanos) {
    Path file = fetch(localFile);
    try {
      OnnxModel onnx = OnnxModel.load(file);
      String hash = contentHash.substring(0, Math.min(HASH_DIGITS_IN_NAME, contentHash.length()));
      String name = "the model " + file.getFileName() + " (" + hash + ")";
      return new Model(
          onnx, new Workload(name, onnx.signature(), () -> OnnxProgram.of(onnx), clockNanos));
    } catch (IOException e) {
      throw new UncheckedIOException(e.getMessage(), e);
    }
  }

  OnnxModel onnx() {
    return onnx;
  }

  Workload workload() {
    return workload;
  }

  /** The one session. It asks for the file again, since the first task's copy may be gone. */
  synchronized Engine cpu(Callable<Path> localFile, int threads) {
    if (cpu == null) {
      try {
        cpu = CpuEngine.open(fetch(localFile), onnx, threads);
      } catch (IOException e) {
        throw new UncheckedIOException(e.getMessage(), e);
      }
    }
    return cpu;
  }

  @Override
  public synchronized void close() {
    if (cpu != null) {
      cpu.close();
    }
  }

  private static Path fetch(Callable<Path> localFile) {
    try {
      return localFile.call();
    } catch (RuntimeException e) {
      throw e;
    } catch (IOException e) {
      throw new UncheckedIOException(e.getMessage(), e);
    } catch (InterruptedException e) {
      throw Locks.cancelled();
    } catch (Exception e) {
      throw new IllegalStateException("cannot fetch the model: " + e.getMessage(), e);
    }
  }
}
