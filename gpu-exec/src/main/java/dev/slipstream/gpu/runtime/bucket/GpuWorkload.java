package dev.slipstream.gpu.runtime.bucket;

import dev.slipstream.gpu.runtime.bucket.BucketPlanCache.ProgramSource;
import dev.slipstream.model.tensor.ElementType;
import dev.slipstream.model.tensor.ModelPort;
import dev.slipstream.model.tensor.ModelSignature;
import dev.slipstream.model.tensor.Shape;
import dev.slipstream.model.tensor.Tensor;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.LongSupplier;

/** What all tasks and devices share of one model or kernel program. Any thread may use it. */
public final class GpuWorkload {
  private final String name;
  private final ModelSignature signature;
  private final BucketPlanCache buckets;
  private final OutOfMemoryBackoff backoff;
  private final Set<Object> announced = ConcurrentHashMap.newKeySet();
  private final AtomicInteger turn = new AtomicInteger();
  private volatile int rowsInBackoff;

  public GpuWorkload(
      String name, ModelSignature signature, ProgramSource source, LongSupplier clockNanos) {
    this.name = name;
    this.signature = signature;
    this.buckets = new BucketPlanCache(source);
    this.backoff = new OutOfMemoryBackoff(clockNanos);
  }

  public BucketPlanCache buckets() {
    return buckets;
  }

  /** Whether the model says how many rows it takes, so that a batch is neither padded nor split. */
  public boolean hasFixedRows() {
    return signature.inputs().stream().anyMatch(input -> input.shape().get(0) != Shape.ANY);
  }

  /** Refuses tensors that would put other bytes on the device than the plan expects. */
  public void check(List<Tensor> inputs) {
    List<ElementType> expected = signature.inputs().stream().map(ModelPort::type).toList();
    if (!inputs.stream().map(Tensor::type).toList().equals(expected)) {
      throw new IllegalArgumentException(name + " takes " + expected + ", but was given " + inputs);
    }
    if (!inputs.stream().allMatch(input -> hasRowsOf(inputs.get(0), input))) {
      throw new IllegalArgumentException(
          name + " needs the same rows, one or more, in each input, but was given " + inputs);
    }
  }

  /** The most rows that memory has lately allowed in a batch. */
  public int rowLimit() {
    return backoff.isRecent() ? rowsInBackoff : BucketPlanCache.MAX_ROWS;
  }

  public void limitRows(int rows) {
    rowsInBackoff = rows;
    backoff.note();
  }

  public void liftRowLimit() {
    backoff.forget();
  }

  /** True the first time for each topic, so that the log says a thing once. */
  public boolean isNews(Object topic) {
    return announced.add(topic);
  }

  /** Each of the choices in turn. */
  public <T> T nextOf(List<T> choices) {
    return choices.get(Math.floorMod(turn.getAndIncrement(), choices.size()));
  }

  @Override
  public String toString() {
    return name;
  }

  private static boolean hasRowsOf(Tensor first, Tensor input) {
    return input.shape().rank() > 0 && input.rows() > 0 && input.rows() == first.rows();
  }
}
