package dev.slipstream.gpu.runtime.bucket;

import dev.slipstream.gpu.cuda.cublas.Blas;
import dev.slipstream.gpu.plan.Argument;
import dev.slipstream.gpu.plan.Plan;
import dev.slipstream.gpu.plan.Step;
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
public final class Bucket {
  private final Plan plan;
  private final Set<Tensor> weights;
  private final long[] pinnedOffsets;
  private final Room room;

  Bucket(Plan plan) {
    this.plan = plan;
    this.weights =
        plan.steps().stream()
            .flatMap(Bucket::arguments)
            .filter(Argument.Weights.class::isInstance)
            .map(argument -> ((Argument.Weights) argument).tensor())
            .collect(Collectors.toUnmodifiableSet());
    List<Plan.Binding> bindings =
        Stream.concat(plan.inputs().stream(), plan.outputs().stream()).toList();
    this.pinnedOffsets = new long[bindings.size() + 1];
    for (int i = 0; i < bindings.size(); i++) {
      pinnedOffsets[i + 1] = pinnedOffsets[i] + Room.aligned(bindings.get(i).bytes());
    }
    boolean multiplies = plan.steps().stream().anyMatch(Step.MatrixProduct.class::isInstance);
    this.room =
        new Room(
            Room.aligned(plan.arenaBytes()),
            pinnedOffsets[bindings.size()] + Integer.BYTES,
            plan.steps().size(),
            multiplies && Blas.whyUnavailable().isEmpty());
  }

  public Plan plan() {
    return plan;
  }

  public Set<Tensor> weights() {
    return weights;
  }

  public Room room() {
    return room;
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

  private static Stream<? extends Argument> arguments(Step step) {
    return step instanceof Step.MatrixProduct product
        ? Stream.concat(Stream.of(product.a(), product.b()), product.ours().arguments().stream())
        : ((Step.Kernel) step).arguments().stream();
  }
}
