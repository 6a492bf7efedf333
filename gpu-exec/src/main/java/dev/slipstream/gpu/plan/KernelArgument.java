package dev.slipstream.gpu.plan;

import dev.slipstream.model.tensor.Tensor;
import java.nio.ByteBuffer;

/** One parameter of a kernel. */
public sealed interface KernelArgument {
  /** A device address, known only once a slot has its memory. */
  sealed interface Pointer extends KernelArgument {}

  /** A place in the slot's arena. */
  record InArena(long offset) implements Pointer {}

  /** Read-only data, uploaded once for each device and known by the tensor's identity. */
  record Weights(Tensor tensor) implements Pointer {}

  /** A number or a struct, as its remaining bytes. */
  record ByValue(ByteBuffer bytes) implements KernelArgument {}
}
