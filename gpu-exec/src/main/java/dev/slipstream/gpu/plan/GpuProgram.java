package dev.slipstream.gpu.plan;

import dev.slipstream.model.tensor.Shape;
import java.util.List;

/** A computation for the GPU: a compiled model, or a user's kernels. Any thread may use it. */
public interface GpuProgram {
  /** The PTX or cubin that has the kernels, for a card of this compute capability (90 for 9.0). */
  byte[] image(int computeCapability) throws UnsupportedModelException;

  /** Plans for inputs of exactly these shapes. Weights are the same objects in every plan. */
  LaunchPlan plan(List<Shape> inputShapes) throws UnsupportedModelException;
}
