package dev.slipstream.gpu.runtime.device;

import dev.slipstream.gpu.cuda.CudaStream;
import dev.slipstream.gpu.cuda.DeviceMemory;
import dev.slipstream.gpu.cuda.Dim3;
import dev.slipstream.gpu.cuda.KernelLaunch;
import dev.slipstream.gpu.cuda.cublas.Blas;
import dev.slipstream.gpu.plan.Argument;
import dev.slipstream.gpu.plan.Plan;
import dev.slipstream.gpu.plan.Step;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Turns a plan's steps into calls on one slot's stream, with every address resolved. */
record Linker(LoadedProgram program, CudaStream stream, DeviceMemory arena, @Nullable Blas blas) {
  /** The result allocates nothing and waits for nothing, so it may run inside a capture. */
  Runnable link(Plan plan) {
    List<Runnable> calls = new ArrayList<>();
    plan.errorFlag()
        .ifPresent(flag -> calls.add(() -> stream.fill(arena, flag, Integer.BYTES, (byte) 0)));
    for (Step step : plan.steps()) {
      calls.add(
          step instanceof Step.MatrixProduct product ? link(product) : link((Step.Kernel) step));
    }
    return () -> calls.forEach(Runnable::run);
  }

  private Runnable link(Step.MatrixProduct product) {
    Blas handle = blas;
    if (handle == null) {
      return link(product.ours());
    }
    long a = address(product.a());
    long b = address(product.b());
    long c = address(product.c());
    if (product.storage() != Step.Storage.FLOATS) {
      boolean halfResult = product.storage() == Step.Storage.HALVES;
      return () ->
          handle.multiplyHalves(
              a, b, c, halfResult, product.m(), product.n(), product.k(), product.alpha());
    }
    return () ->
        handle.multiply(
            a,
            product.transposeA(),
            b,
            product.transposeB(),
            c,
            product.m(),
            product.n(),
            product.k(),
            product.alpha());
  }

  private Runnable link(Step.Kernel kernel) {
    KernelLaunch launch =
        program
            .function(kernel.name())
            .prepare(
                dimensions(kernel.grid()),
                dimensions(kernel.block()),
                kernel.sharedBytes(),
                kernel.arguments().stream().map(this::bytes).toList());
    return () -> stream.launch(launch);
  }

  private ByteBuffer bytes(Argument argument) {
    return argument instanceof Argument.Value value
        ? value.bytes()
        : KernelLaunch.argument(address((Argument.Pointer) argument));
  }

  private long address(Argument.Pointer pointer) {
    return pointer instanceof Argument.InArena place
        ? arena.address() + place.offset()
        : program.addressOf(((Argument.Weights) pointer).tensor());
  }

  private static Dim3 dimensions(Step.Extent extent) {
    return new Dim3(extent.x(), extent.y(), extent.z());
  }
}
