package dev.slipstream.gpu.runtime.bucket;

import dev.slipstream.gpu.cuda.cublas.CublasHandle;
import dev.slipstream.gpu.plan.KernelArgument;
import dev.slipstream.gpu.plan.LaunchPlan;
import dev.slipstream.gpu.plan.LaunchStep;
import dev.slipstream.model.tensor.Tensor;
import java.util.List;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * The plan for one padded size of batch. A slot knows its graphs by the bucket's identity.
 *
 * <p>A slot's pinned buffer holds each input, each output and then the error flag, each aligned.
 */
public final class BucketPlan {
  private final LaunchPlan plan;
  private final Set<Tensor> weights;
  private final long[] pinnedOffsets;
  private final SlotSize slotSize;

  BucketPlan(LaunchPlan plan) {
    this.plan = plan;
    this.weights =
        plan.steps().stream()
            .flatMap(BucketPlan::arguments)
            .filter(KernelArgument.Weights.class::isInstance)
            .map(argument -> ((KernelArgument.Weights) argument).tensor())
            .collect(Collectors.toUnmodifiableSet());
    List<LaunchPlan.Binding> bindings =
        Stream.concat(plan.inputs().stream(), plan.outputs().stream()).toList();
    this.pinnedOffsets = new long[bindings.size() + 1];
    for (int i = 0; i < bindings.size(); i++) {
      pinnedOffsets[i + 1] = pinnedOffsets[i] + SlotSize.aligned(bindings.get(i).bytes());
    }
    boolean multiplies = plan.steps().stream().anyMatch(LaunchStep.MatrixProduct.class::isInstance);
    this.slotSize =
        new SlotSize(
            SlotSize.aligned(plan.arenaBytes()),
            pinnedOffsets[bindings.size()] + Integer.BYTES,
            plan.steps().size(),
            multiplies && CublasHandle.whyUnavailable().isEmpty());
  }

  public LaunchPlan plan() {
    return plan;
  }

  public Set<Tensor> weights() {
    return weights;
  }

  public SlotSize slotSize() {
    return slotSize;
  }

  public int rows() {
    return Math.toIntExact(plan.inputs().get(0).shape().get(0));
  }

  /** Whether outputs can be cut at a row, as padding and splitting need. */
  public boolean keepsRows() {
    return plan.outputs().stream()
        .allMatch(output -> output.shape().rank() > 0 && output.shape().get(0) == rows());
  }

  public int pinnedInput(int index) {
    return Math.toIntExact(pinnedOffsets[index]);
  }

  public int pinnedOutput(int index) {
    return Math.toIntExact(pinnedOffsets[plan.inputs().size() + index]);
  }

  public int pinnedErrorFlag() {
    return pinnedOutput(plan.outputs().size());
  }

  private static Stream<? extends KernelArgument> arguments(LaunchStep step) {
    return step instanceof LaunchStep.MatrixProduct product
        ? Stream.concat(Stream.of(product.a(), product.b()), product.ours().arguments().stream())
        : ((LaunchStep.Kernel) step).arguments().stream();
  }
}
