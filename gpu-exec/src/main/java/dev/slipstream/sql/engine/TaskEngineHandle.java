package dev.slipstream.sql.engine;

import dev.slipstream.model.engine.EngineMetrics;
import dev.slipstream.model.engine.InferenceEngine;
import dev.slipstream.model.engine.NestedJarClassLoader;
import dev.slipstream.model.tensor.Tensor;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * A task's handle on an engine, and its one batch under way. The task's end may close this while
 * another thread, such as a Python worker's feeder, still reads rows.
 */
public final class TaskEngineHandle implements AutoCloseable {
  private final SqlFunctionTarget target;
  private final EngineMetrics metrics;
  private @Nullable InferenceEngine engine;
  private InferenceEngine.@Nullable Pending pending;
  private boolean closed;

  public TaskEngineHandle(SqlFunctionTarget target, EngineMetrics metrics) {
    this.target = target;
    this.metrics = metrics;
  }

  public synchronized void start(List<Tensor> inputs) {
    requireOpen();
    try {
      // Not before: a task with no rows needs no model.
      if (engine == null) {
        engine = target.open();
      }
      pending = engine.submit(inputs, ExecutorEngines.counting(metrics));
    } catch (RuntimeException e) {
      throw forDriver(e);
    }
  }

  public synchronized List<Tensor> finish() {
    requireOpen();
    try (InferenceEngine.Pending finishing = Objects.requireNonNull(pending)) {
      pending = null;
      return finishing.get();
    } catch (RuntimeException e) {
      throw forDriver(e);
    }
  }

  /** The driver cannot load a nested library's exception, and would report an UnknownReason. */
  private RuntimeException forDriver(RuntimeException failure) {
    if (!NestedJarClassLoader.hasOwnClassIn(failure)) {
      return failure;
    }
    RuntimeException plain =
        new IllegalArgumentException("cannot run the " + target + ": " + failure.getMessage());
    plain.setStackTrace(failure.getStackTrace());
    return plain;
  }

  public synchronized List<Tensor> run(List<Tensor> inputs) {
    start(inputs);
    return finish();
  }

  private void requireOpen() {
    if (closed) {
      throw new IllegalStateException(target + " is called after its task has ended");
    }
  }

  @Override
  public synchronized void close() {
    closed = true;
    try {
      if (pending != null) {
        pending.close();
      }
    } finally {
      pending = null;
      if (engine != null) {
        engine.close();
        engine = null;
      }
    }
  }
}
