package dev.slipstream.gpu.runtime.device;

import dev.slipstream.gpu.cuda.CudaFunction;
import dev.slipstream.gpu.cuda.CudaStream;
import dev.slipstream.gpu.cuda.DeviceMemory;
import dev.slipstream.gpu.cuda.Dim3;
import dev.slipstream.gpu.cuda.KernelLaunch;
import dev.slipstream.gpu.cuda.PinnedMemory;
import dev.slipstream.gpu.cuda.cublas.CublasHandle;
import dev.slipstream.gpu.plan.KernelArgument;
import dev.slipstream.gpu.plan.LaunchPlan;
import dev.slipstream.gpu.plan.LaunchStep;
import dev.slipstream.gpu.runtime.bucket.BucketPlan;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.function.IntUnaryOperator;
import org.jspecify.annotations.Nullable;

/** Turns a plan's steps into calls on one slot's stream, with every address resolved. */
record PlanLinker(
    LoadedProgram program,
    CudaStream stream,
    DeviceMemory arena,
    PinnedMemory pinned,
    @Nullable CublasHandle blas) {
  /** They allocate nothing and wait for nothing, so they may run inside a capture. */
  record BatchCalls(Runnable copyIn, Runnable launches, Runnable copyOut) {}

  private record PinnedCopy(long pinnedOffset, long arenaOffset, long bytes) {}

  BatchCalls link(BucketPlan bucket) {
    LaunchPlan plan = bucket.plan();
    List<PinnedCopy> in = copies(plan.inputs(), bucket::pinnedInput);
    List<PinnedCopy> out = copies(plan.outputs(), bucket::pinnedOutput);
    plan.errorFlag()
        .ifPresent(flag -> out.add(new PinnedCopy(bucket.pinnedErrorFlag(), flag, Integer.BYTES)));
    return new BatchCalls(
        () -> in.forEach(c -> stream.copy(pinned, c.pinnedOffset, arena, c.arenaOffset, c.bytes)),
        link(plan),
        () -> out.forEach(c -> stream.copy(arena, c.arenaOffset, pinned, c.pinnedOffset, c.bytes)));
  }

  /** Tensors that follow each other on both sides move as one, as an encoder's inputs do. */
  private static List<PinnedCopy> copies(
      List<LaunchPlan.Binding> bindings, IntUnaryOperator pinnedOffsets) {
    List<PinnedCopy> copies = new ArrayList<>();
    for (int i = 0; i < bindings.size(); i++) {
      PinnedCopy next =
          new PinnedCopy(
              pinnedOffsets.applyAsInt(i), bindings.get(i).offset(), bindings.get(i).bytes());
      PinnedCopy last = copies.isEmpty() ? null : copies.get(copies.size() - 1);
      if (last != null
          && next.pinnedOffset == last.pinnedOffset + last.bytes
          && next.arenaOffset == last.arenaOffset + last.bytes) {
        copies.set(
            copies.size() - 1,
            new PinnedCopy(last.pinnedOffset, last.arenaOffset, last.bytes + next.bytes));
      } else {
        copies.add(next);
      }
    }
    return copies;
  }

  private Runnable link(LaunchPlan plan) {
    List<Runnable> calls = new ArrayList<>();
    plan.errorFlag()
        .ifPresent(flag -> calls.add(() -> stream.fill(arena, flag, Integer.BYTES, (byte) 0)));
    for (LaunchStep step : plan.steps()) {
      calls.add(
          step instanceof LaunchStep.MatrixProduct product
              ? link(product)
              : link((LaunchStep.Kernel) step));
    }
    return () -> calls.forEach(Runnable::run);
  }

  private Runnable link(LaunchStep.MatrixProduct product) {
    CublasHandle handle = blas;
    if (handle == null) {
      return link(product.ours());
    }
    long a = address(product.a());
    long b = address(product.b());
    long c = address(product.c());
    int m = product.m();
    int n = product.n();
    int k = product.k();
    float alpha = product.alpha();
    if (product.storage() != LaunchStep.Storage.FLOATS) {
      boolean halfResult = product.storage() == LaunchStep.Storage.HALVES;
      return () -> handle.multiplyHalves(a, b, c, halfResult, m, n, k, alpha);
    }
    return () ->
        handle.multiply(a, product.transposeA(), b, product.transposeB(), c, m, n, k, alpha);
  }

  private Runnable link(LaunchStep.Kernel kernel) {
    CudaFunction function = program.function(kernel.name());
    Dim3 grid = dimensions(kernel.grid());
    Dim3 block = dimensions(kernel.block());
    List<ByteBuffer> arguments = kernel.arguments().stream().map(this::bytes).toList();
    KernelLaunch launch = function.prepare(grid, block, kernel.sharedBytes(), arguments);
    return () -> stream.launch(launch);
  }

  private ByteBuffer bytes(KernelArgument argument) {
    return argument instanceof KernelArgument.ByValue value
        ? value.bytes()
        : KernelLaunch.argument(address((KernelArgument.Pointer) argument));
  }

  private long address(KernelArgument.Pointer pointer) {
    return pointer instanceof KernelArgument.InArena place
        ? arena.address() + place.offset()
        : program.addressOf(((KernelArgument.Weights) pointer).tensor());
  }

  private static Dim3 dimensions(LaunchStep.Dimensions extent) {
    return new Dim3(extent.x(), extent.y(), extent.z());
  }
}
