package dev.slipstream.gpu.runtime.device;

import dev.slipstream.gpu.runtime.bucket.Bucket;
import dev.slipstream.gpu.runtime.bucket.Room;
import dev.slipstream.gpu.runtime.bucket.Workload;
import dev.slipstream.model.tensor.Tensor;
import java.util.List;

/**
 * Rows on their way to a slot.
 *
 * @param padding how many rows the bucket has beyond those of the inputs
 * @param fullSize a slot that would serve all of the workload's batches of such rows
 * @param timed whether anybody wants to know the time in copy and compute
 */
public record Request(
    Workload workload,
    Bucket bucket,
    List<Tensor> inputs,
    int padding,
    Room fullSize,
    Launching launching,
    boolean timed) {}
