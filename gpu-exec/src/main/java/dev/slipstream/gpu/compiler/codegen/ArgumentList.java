package dev.slipstream.gpu.compiler.codegen;

import dev.slipstream.gpu.compiler.ir.ElementwiseChain;
import dev.slipstream.gpu.compiler.ir.IrBuffer;
import dev.slipstream.gpu.plan.KernelArgument;
import dev.slipstream.gpu.plan.LaunchStep;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;

/** The arguments of one kernel, in order. */
final class ArgumentList {
  private final LaunchGenerator generator;
  private final String kernel;
  private final List<KernelArgument> arguments = new ArrayList<>();

  ArgumentList(LaunchGenerator generator, String kernel) {
    this.generator = generator;
    this.kernel = kernel;
  }

  ArgumentList buffers(List<IrBuffer> buffers) {
    buffers.forEach(buffer -> arguments.add(generator.pointer(buffer)));
    return this;
  }

  /** Pointers that the kernel does not use get an address that is valid, and never read. */
  ArgumentList unused(int pointers) {
    arguments.addAll(Collections.nCopies(pointers, new KernelArgument.InArena(0)));
    return this;
  }

  ArgumentList operands(ElementwiseChain chain) {
    return buffers(chain.buffers()).unused(ElementwiseChain.MAX_OPERANDS - chain.operands().size());
  }

  ArgumentList values(KernelArgument.ByValue... values) {
    arguments.addAll(List.of(values));
    return this;
  }

  LaunchStep.Kernel on(int blocks, int threads) {
    return new LaunchStep.Kernel(
        kernel,
        new LaunchStep.Dimensions(blocks, 1, 1),
        new LaunchStep.Dimensions(threads, 1, 1),
        0,
        List.copyOf(arguments));
  }
}
