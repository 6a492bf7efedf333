package dev.slipstream.gpu.runtime.device;

import dev.slipstream.gpu.cuda.CudaContext;
import dev.slipstream.gpu.cuda.CudaFunction;
import dev.slipstream.gpu.cuda.CudaModule;
import dev.slipstream.gpu.cuda.CudaStream;
import dev.slipstream.gpu.cuda.DeviceMemory;
import dev.slipstream.gpu.runtime.bucket.BucketPlan;
import dev.slipstream.gpu.runtime.bucket.SlotSize;
import dev.slipstream.model.tensor.Tensor;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.Stream;

/**
 * A program's kernels and weights on one device. Any thread may read it; only the one that holds
 * the device's allocation lock uploads. Weights are only ever added, and never move.
 */
final class LoadedProgram implements AutoCloseable {
  private final CudaContext context;
  private final DeviceMemoryBudget budget;
  private final CudaModule module;
  private final Map<Tensor, Long> addresses = new ConcurrentHashMap<>();
  private final CloseableStack resources = new CloseableStack();

  LoadedProgram(CudaContext context, DeviceMemoryBudget budget, byte[] image) {
    this.context = context;
    this.budget = budget;
    this.module = resources.own(context.loadModule(image));
  }

  static long bytesOf(Stream<Tensor> weights) {
    return weights.mapToLong(tensor -> SlotSize.aligned(tensor.bytes().remaining())).sum();
  }

  CudaFunction function(String name) {
    return module.function(name);
  }

  long addressOf(Tensor weights) {
    return Objects.requireNonNull(addresses.get(weights), "these weights are not on the device");
  }

  boolean hasWeightsOf(BucketPlan bucket) {
    return addresses.keySet().containsAll(bucket.weights());
  }

  boolean hasWeightsBeyond(BucketPlan bucket) {
    return !bucket.weights().containsAll(addresses.keySet());
  }

  Stream<Tensor> missing(BucketPlan bucket) {
    return bucket.weights().stream().filter(tensor -> !addresses.containsKey(tensor));
  }

  /** Slots see the new weights only when all have arrived, because their streams do not wait. */
  void upload(BucketPlan bucket) {
    List<Tensor> missing = missing(bucket).toList();
    if (missing.isEmpty()) {
      return;
    }
    long bytes = bytesOf(missing.stream());
    Map<Tensor, Long> arrived = new HashMap<>();
    CloseableStack block = new CloseableStack();
    try (CudaStream stream = context.newStream()) {
      block.own(budget.take(bytes));
      DeviceMemory memory = block.own(context.allocate(bytes));
      long offset = 0;
      for (Tensor tensor : missing) {
        stream.upload(tensor.bytes(), memory, offset);
        arrived.put(tensor, memory.address() + offset);
        offset += SlotSize.aligned(tensor.bytes().remaining());
      }
    } catch (RuntimeException | Error e) {
      block.close();
      throw e;
    }
    resources.own(block);
    addresses.putAll(arrived);
  }

  @Override
  public void close() {
    resources.close();
  }
}
