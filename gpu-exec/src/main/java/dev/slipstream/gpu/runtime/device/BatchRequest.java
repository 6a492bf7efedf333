package dev.slipstream.gpu.runtime.device;

import dev.slipstream.gpu.runtime.bucket.BucketPlan;
import dev.slipstream.gpu.runtime.bucket.GpuWorkload;
import dev.slipstream.gpu.runtime.bucket.SlotSize;
import dev.slipstream.model.tensor.Tensor;
import java.util.List;

/**
 * Rows on their way to a slot.
 *
 * @param padding how many rows the bucket has beyond those of the inputs
 * @param fullSize a slot that would serve all of the workload's batches of such rows
 * @param timed whether anybody wants to know the time in copy and compute
 */
public record BatchRequest(
    GpuWorkload workload,
    BucketPlan bucket,
    List<Tensor> inputs,
    int padding,
    SlotSize fullSize,
    LaunchMode launchMode,
    boolean timed) {}
