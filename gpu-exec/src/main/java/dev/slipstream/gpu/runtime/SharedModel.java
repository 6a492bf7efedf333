package dev.slipstream.gpu.runtime;

import dev.slipstream.common.conf.GpuPrecision;
import dev.slipstream.common.memory.MemoryBudget;
import dev.slipstream.gpu.compiler.OnnxProgram;
import dev.slipstream.gpu.runtime.bucket.BucketPlanCache.ProgramSource;
import dev.slipstream.gpu.runtime.bucket.GpuWorkload;
import dev.slipstream.gpu.runtime.bucket.InterruptibleLocks;
import dev.slipstream.model.cpu.CpuEngine;
import dev.slipstream.model.engine.EngineMetrics;
import dev.slipstream.model.engine.EvictingMemoryBudget;
import dev.slipstream.model.engine.InferenceEngine;
import dev.slipstream.model.onnx.OnnxModel;
import dev.slipstream.model.tensor.Tensor;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.function.LongSupplier;
import org.jspecify.annotations.Nullable;

/** One ONNX model, as all of an executor's tasks share it. Any thread may use it. */
final class SharedModel implements AutoCloseable {
  private static final int HASH_DIGITS_IN_NAME = 8;

  private final OnnxModel onnx;
  private final GpuWorkload workload;
  private @Nullable InferenceEngine session;

  private SharedModel(OnnxModel onnx, GpuWorkload workload) {
    this.onnx = onnx;
    this.workload = workload;
  }

  static SharedModel load(
      String contentHash,
      GpuPrecision precision,
      Callable<Path> localFile,
      LongSupplier clockNanos) {
    Path file = fetch(localFile);
    try {
      OnnxModel onnx = OnnxModel.load(file);
      String hash = contentHash.substring(0, Math.min(HASH_DIGITS_IN_NAME, contentHash.length()));
      String name = "the model " + file.getFileName() + " (" + hash + ")";
      ProgramSource program = () -> OnnxProgram.of(onnx, precision);
      return new SharedModel(onnx, new GpuWorkload(name, onnx.signature(), program, clockNanos));
    } catch (IOException e) {
      throw new UncheckedIOException(e.getMessage(), e);
    }
  }

  OnnxModel onnx() {
    return onnx;
  }

  GpuWorkload workload() {
    return workload;
  }

  /**
   * A task's way to the one session, which its first batch opens. That asks for the file again,
   * since the first task's copy may be gone.
   */
  InferenceEngine cpu(Callable<Path> localFile, int threads, EvictingMemoryBudget host) {
    return new InferenceEngine() {
      @Override
      public Pending submit(List<Tensor> inputs, EngineMetrics metrics) {
        InferenceEngine shared = session(localFile, threads, host);
        try {
          return shared.submit(inputs, metrics);
        } catch (MemoryBudget.ExceededException e) {
          forget(shared);
          throw e;
        }
      }

      @Override
      public void close() {}
    };
  }

  private synchronized InferenceEngine session(
      Callable<Path> localFile, int threads, EvictingMemoryBudget host) {
    if (session == null) {
      try {
        session = CpuEngine.open(fetch(localFile), onnx, threads, host);
      } catch (IOException e) {
        throw new UncheckedIOException(e.getMessage(), e);
      }
    }
    return session;
  }

  /** A session that passed the budget has closed itself. A smaller batch may fit in a new one. */
  private synchronized void forget(InferenceEngine closed) {
    if (closed.equals(session)) {
      session = null;
    }
  }

  @Override
  public synchronized void close() {
    if (session != null) {
      session.close();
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
      throw InterruptibleLocks.cancelled();
    } catch (Exception e) {
      throw new IllegalStateException("cannot fetch the model: " + e.getMessage(), e);
    }
  }
}
