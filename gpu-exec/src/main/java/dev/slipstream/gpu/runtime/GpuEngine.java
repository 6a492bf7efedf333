package dev.slipstream.gpu.runtime;

import dev.slipstream.gpu.cuda.driver.CudaException;
import dev.slipstream.gpu.plan.UnsupportedModelException;
import dev.slipstream.gpu.runtime.bucket.BucketPlan;
import dev.slipstream.gpu.runtime.bucket.GpuWorkload;
import dev.slipstream.gpu.runtime.bucket.InterruptibleLocks;
import dev.slipstream.gpu.runtime.bucket.SlotSize;
import dev.slipstream.gpu.runtime.device.BatchRequest;
import dev.slipstream.gpu.runtime.device.DeviceScheduler;
import dev.slipstream.gpu.runtime.device.GpuException;
import dev.slipstream.gpu.runtime.device.InFlightBatch;
import dev.slipstream.gpu.runtime.device.LaunchMode;
import dev.slipstream.gpu.runtime.device.SlotResources;
import dev.slipstream.gpu.runtime.device.SlotResources.RunKind;
import dev.slipstream.model.engine.EngineMetrics;
import dev.slipstream.model.engine.EngineMetrics.Stat;
import dev.slipstream.model.engine.InferenceEngine;
import dev.slipstream.model.tensor.Shape;
import dev.slipstream.model.tensor.Tensor;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * One task's use of the GPU for one workload. It cuts batches to buckets, and makes them smaller
 * when memory is short. What the CPU might do better leaves it as a {@link GpuException}.
 */
final class GpuEngine implements InferenceEngine {
  private static final Logger LOG = LoggerFactory.getLogger(GpuEngine.class);

  private final DeviceRegistry devices;
  private final GpuWorkload workload;
  private final List<String> taskAddresses;
  private final LaunchMode launchMode;
  private final Set<Parts> unfinished = ConcurrentHashMap.newKeySet();
  private volatile List<DeviceScheduler> gpus = List.of();

  GpuEngine(
      DeviceRegistry devices,
      GpuWorkload workload,
      List<String> taskAddresses,
      LaunchMode launchMode) {
    this.devices = devices;
    this.workload = workload;
    this.taskAddresses = List.copyOf(taskAddresses);
    this.launchMode = launchMode;
  }

  @Override
  public Pending submit(List<Tensor> inputs, EngineMetrics metrics) {
    devices.requireWorking();
    if (gpus.isEmpty()) {
      gpus = devices.forTask(workload, taskAddresses);
    }
    workload.check(inputs);
    Parts parts = new Parts(inputs.get(0).rows(), metrics);
    try {
      if (workload.hasFixedRows()) {
        BucketPlan bucket = workload.buckets().exactly(shapesOf(inputs));
        parts.start(bucket, inputs, 0, bucket.slotSize());
      } else {
        split(inputs, parts);
      }
      unfinished.add(parts);
      return parts;
    } catch (UnsupportedModelException e) {
      parts.close();
      throw new GpuException(
          EngineMetrics.CpuReason.UNSUPPORTED_MODEL, String.valueOf(e.getMessage()), e);
    } catch (RuntimeException e) {
      parts.close();
      throw translate(e);
    }
  }

  /** Gives up the batches that the task left behind. */
  @Override
  public void close() {
    unfinished.forEach(Parts::close);
  }

  private void split(List<Tensor> inputs, Parts parts) throws UnsupportedModelException {
    List<Shape> shapes = shapesOf(inputs);
    BucketPlan largest = workload.buckets().largest(shapes);
    int total = inputs.get(0).rows();
    int limit = Math.min(largest.rows(), workload.rowLimit());
    int done = 0;
    while (done < total) {
      int rows = Math.min(limit, total - done);
      // A lone last row is padded, because some models squeeze a batch of one away.
      BucketPlan bucket =
          workload.buckets().holding(shapes, done > 0 ? Math.max(rows, Math.min(2, limit)) : rows);
      if (total > 1 && !bucket.keepsRows()) {
        throw new UnsupportedModelException("its outputs do not have a row for each row of input");
      }
      try {
        parts.start(bucket, slice(inputs, done, rows), bucket.rows() - rows, largest.slotSize());
        done += rows;
      } catch (GpuException e) {
        limit = shrink(bucket, e);
      }
    }
  }

  /** Returns the next size to try, after all that could be evicted has been. */
  private int shrink(BucketPlan tooLarge, GpuException outOfMemory) {
    int rows = tooLarge.rows() / 2;
    if (rows == 0) {
      // Single rows did not help, so there is no reason to hold the next task to them.
      workload.liftRowLimit();
      throw outOfMemory;
    }
    workload.limitRows(rows);
    if (workload.isNews("smaller batches")) {
      LOG.warn("Trying smaller batches for {}: {}", workload, outOfMemory.getMessage());
    }
    return rows;
  }

  private RuntimeException translate(RuntimeException failure) {
    if (failure instanceof CudaException cuda) {
      devices.noteFailure(cuda);
      return GpuException.of(cuda);
    }
    return failure;
  }

  private static List<Shape> shapesOf(List<Tensor> tensors) {
    return tensors.stream().map(Tensor::shape).toList();
  }

  private static List<Tensor> slice(List<Tensor> inputs, int first, int rows) {
    return rows == inputs.get(0).rows()
        ? inputs
        : inputs.stream().map(input -> input.slice(first, rows)).toList();
  }

  /** The batches that one submission was cut into. They overlap where they get different slots. */
  private final class Parts implements Pending {
    private final List<InFlightBatch> batches = new ArrayList<>();
    private final int rows;
    private final EngineMetrics metrics;
    private long paddingRows;
    private @Nullable List<Tensor> outputs;

    Parts(int rows, EngineMetrics metrics) {
      this.rows = rows;
      this.metrics = metrics;
    }

    void start(BucketPlan bucket, List<Tensor> inputs, int padding, SlotSize fullSize)
        throws UnsupportedModelException {
      boolean timed = !metrics.equals(EngineMetrics.NONE);
      BatchRequest request =
          new BatchRequest(workload, bucket, inputs, padding, fullSize, launchMode, timed);
      List<DeviceScheduler> choices = gpus;
      InFlightBatch batch =
          (choices.size() == 1 ? choices.get(0) : workload.nextOf(choices)).start(request);
      batches.add(batch);
      paddingRows += padding;
      if (batch.run() != RunKind.PLAIN) {
        metrics.add(batch.run() == RunKind.REPLAYED ? Stat.REPLAYS : Stat.CAPTURES, 1);
      }
    }

    @Override
    public List<Tensor> get() {
      if (outputs == null) {
        try {
          outputs = collect();
        } catch (RuntimeException e) {
          throw translate(e);
        } finally {
          close();
        }
      }
      return outputs;
    }

    @Override
    public void close() {
      batches.forEach(InFlightBatch::giveUp);
      unfinished.remove(this);
    }

    /** Rows are counted only when all have arrived, because the CPU reruns all or none. */
    private List<Tensor> collect() {
      List<SlotResources.Result> results = new ArrayList<>();
      for (InFlightBatch batch : batches) {
        InterruptibleLocks.checkInterrupt();
        results.add(batch.take());
      }
      metrics.add(Stat.GPU_ROWS, rows);
      metrics.add(Stat.BATCHES, batches.size());
      metrics.add(Stat.PADDING_ROWS, paddingRows);
      for (SlotResources.Result result : results) {
        metrics.add(Stat.COPY_NANOS, result.copyNanos());
        metrics.add(Stat.COMPUTE_NANOS, result.computeNanos());
      }
      return IntStream.range(0, results.get(0).outputs().size())
          .mapToObj(
              i -> Tensor.concat(results.stream().map(part -> part.outputs().get(i)).toList()))
          .toList();
    }
  }
}
