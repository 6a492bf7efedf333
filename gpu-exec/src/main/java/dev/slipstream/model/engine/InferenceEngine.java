package dev.slipstream.model.engine;

import dev.slipstream.model.tensor.Tensor;
import java.util.List;

/** Runs one model, for any number of threads at once. */
public interface InferenceEngine extends AutoCloseable {
  /** A batch that may be under way. Closing it gives it up, and does nothing after {@link #get}. */
  interface Pending extends AutoCloseable {
    /** Waits for the outputs, each with as many rows as went in. */
    List<Tensor> get();

    @Override
    default void close() {}
  }

  /**
   * Starts a batch of one row or more. The caller may submit others, to any engine, before it gets
   * this one. Failures are unchecked, and come from here or from {@link Pending#get}.
   */
  Pending submit(List<Tensor> inputs, EngineMetrics metrics);

  @Override
  void close();
}
