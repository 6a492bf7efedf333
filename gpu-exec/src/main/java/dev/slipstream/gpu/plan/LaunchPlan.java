package dev.slipstream.gpu.plan;

import dev.slipstream.model.tensor.ElementType;
import dev.slipstream.model.tensor.Shape;
import java.util.List;
import java.util.OptionalLong;

/**
 * The launches for one bucket of shapes. Steps may overwrite the inputs.
 *
 * @param errorFlag where in the arena an int is that the caller zeroes, and that a kernel sets when
 *     data would make it index out of bounds or divide an integer by zero; empty if none can
 */
public record LaunchPlan(
    long arenaBytes,
    List<Binding> inputs,
    List<Binding> outputs,
    List<LaunchStep> steps,
    OptionalLong errorFlag) {
  /** Every buffer starts at a multiple of this. */
  public static final int ALIGNMENT = 256;

  /**
   * Where in the arena an input or output is.
   *
   * @param labels set for an output of strings, which the GPU gives as INT64 indexes into this list
   */
  public record Binding(ElementType type, Shape shape, long offset, List<String> labels) {
    public long bytes() {
      return shape.elements() * type.bytes();
    }
  }
}
