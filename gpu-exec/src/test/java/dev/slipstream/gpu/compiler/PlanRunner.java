package dev.slipstream.gpu.compiler;

import dev.slipstream.gpu.compiler.ir.IrValue;
import dev.slipstream.gpu.cuda.CaptureMode;
import dev.slipstream.gpu.cuda.CudaContext;
import dev.slipstream.gpu.cuda.CudaDevice;
import dev.slipstream.gpu.cuda.CudaEvent;
import dev.slipstream.gpu.cuda.CudaGraph;
import dev.slipstream.gpu.cuda.CudaModule;
import dev.slipstream.gpu.cuda.CudaStream;
import dev.slipstream.gpu.cuda.DeviceMemory;
import dev.slipstream.gpu.cuda.Dim3;
import dev.slipstream.gpu.cuda.GraphExecutable;
import dev.slipstream.gpu.cuda.KernelLaunch;
import dev.slipstream.gpu.cuda.PinnedMemory;
import dev.slipstream.gpu.cuda.TestGpu;
import dev.slipstream.gpu.cuda.cublas.CublasHandle;
import dev.slipstream.gpu.plan.GpuProgram;
import dev.slipstream.gpu.plan.KernelArgument;
import dev.slipstream.gpu.plan.LaunchPlan;
import dev.slipstream.gpu.plan.LaunchStep;
import dev.slipstream.gpu.plan.UnsupportedModelException;
import dev.slipstream.model.onnx.ModelWriter;
import dev.slipstream.model.onnx.OnnxModel;
import dev.slipstream.model.onnx.StoredTensor;
import dev.slipstream.model.tensor.Tensor;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.IntStream;

/** Launches plans one step after another, with no graph. */
final class PlanRunner implements AutoCloseable {
  private final CudaContext context;
  private final CudaStream stream;
  private final CudaModule module;
  private final Optional<CublasHandle> blas;

  PlanRunner() throws IOException, UnsupportedModelException {
    CudaDevice device = TestGpu.assumeAvailable().device(0);
    GpuProgram empty = OnnxProgram.of(OnnxModel.parse(new ModelWriter(20).bytes()));
    byte[] image = empty.image(device.computeCapability());
    context = device.retainContext();
    stream = context.newStream();
    module = context.loadModule(image);
    blas =
        CublasHandle.whyUnavailable().isEmpty()
            ? Optional.of(CublasHandle.open(stream))
            : Optional.empty();
  }

  static LaunchPlan plan(OnnxModel model, List<Tensor> inputs) throws UnsupportedModelException {
    return OnnxProgram.of(model).plan(inputs.stream().map(Tensor::shape).toList());
  }

  /** Checks a plan with our own products, and again with cuBLAS's if it has any for it. */
  void check(
      LaunchPlan plan, List<Tensor> inputs, List<Tensor> expected, double tolerance, Object of) {
    TestTensors.assertClose(run(plan, inputs, false), expected, tolerance, of);
    if (blas.isPresent()
        && plan.steps().stream().anyMatch(LaunchStep.MatrixProduct.class::isInstance)) {
      TestTensors.assertClose(
          run(plan, inputs, true), expected, tolerance, "cuBLAS's run of " + of);
    }
  }

  /** Throws {@link IndexOutOfBoundsException} if a kernel sets the error flag. */
  List<Tensor> run(LaunchPlan plan, List<Tensor> inputs, boolean withBlas) {
    try (RunnerMemory memory = new RunnerMemory(plan.arenaBytes())) {
      upload(plan, inputs, memory);
      plan.errorFlag().ifPresent(at -> stream.fill(memory.arena, at, Integer.BYTES, (byte) 0));
      plan.steps().forEach(step -> launch(step, memory, withBlas));
      ByteBuffer arena = memory.download();
      if (plan.errorFlag().stream().anyMatch(at -> arena.getInt((int) at) != 0)) {
        throw new IndexOutOfBoundsException("a kernel set the error flag");
      }
      return plan.outputs().stream().map(output -> read(output, arena)).toList();
    }
  }

  boolean hasBlas() {
    return blas.isPresent();
  }

  /** Each step's microseconds. No step writes what it reads, so any may be repeated. */
  List<Double> time(LaunchPlan plan, List<Tensor> inputs, boolean withBlas, int repeats) {
    List<Double> micros = new ArrayList<>();
    try (RunnerMemory memory = new RunnerMemory(plan.arenaBytes());
        CudaEvent start = context.newEvent();
        CudaEvent end = context.newEvent()) {
      upload(plan, inputs, memory);
      for (LaunchStep step : plan.steps()) {
        // This uploads the weights and loads the kernel, which a capture may not.
        launch(step, memory, withBlas);
        Runnable repeated =
            () -> IntStream.range(0, repeats).forEach(i -> launch(step, memory, withBlas));
        try (CudaGraph graph = stream.capture(CaptureMode.THREAD_LOCAL, repeated);
            GraphExecutable executable = graph.instantiate(stream)) {
          stream.launch(executable);
          stream.record(start);
          stream.launch(executable);
          stream.record(end);
          stream.synchronize();
          micros.add(end.nanosSince(start) / 1e3 / repeats);
        }
      }
    }
    return micros;
  }

  private void upload(LaunchPlan plan, List<Tensor> inputs, RunnerMemory memory) {
    for (int i = 0; i < inputs.size(); i++) {
      stream.upload(inputs.get(i).bytes(), memory.arena, plan.inputs().get(i).offset());
    }
  }

  private void launch(LaunchStep step, RunnerMemory memory, boolean withBlas) {
    if (step instanceof LaunchStep.MatrixProduct p && withBlas) {
      long a = memory.address(p.a());
      long b = memory.address(p.b());
      long c = memory.address(p.c());
      if (p.storage() == LaunchStep.Storage.FLOATS) {
        blas.orElseThrow()
            .multiply(a, p.transposeA(), b, p.transposeB(), c, p.m(), p.n(), p.k(), p.alpha());
      } else {
        blas.orElseThrow()
            .multiplyHalves(
                a, b, c, p.storage() == LaunchStep.Storage.HALVES, p.m(), p.n(), p.k(), p.alpha());
      }
      return;
    }
    LaunchStep.Kernel kernel =
        step instanceof LaunchStep.MatrixProduct p ? p.ours() : (LaunchStep.Kernel) step;
    List<ByteBuffer> arguments =
        kernel.arguments().stream()
            .map(
                argument ->
                    argument instanceof KernelArgument.ByValue value
                        ? value.bytes()
                        : KernelLaunch.argument(memory.address((KernelArgument.Pointer) argument)))
            .toList();
    stream.launch(
        module
            .function(kernel.name())
            .prepare(dim3(kernel.grid()), dim3(kernel.block()), kernel.sharedBytes(), arguments));
  }

  private static Dim3 dim3(LaunchStep.Dimensions extent) {
    return new Dim3(extent.x(), extent.y(), extent.z());
  }

  private static Tensor read(LaunchPlan.Binding output, ByteBuffer arena) {
    Tensor tensor =
        Tensor.of(
            output.type(),
            output.shape(),
            arena.slice((int) output.offset(), (int) output.bytes()));
    if (output.labels().isEmpty()) {
      return tensor;
    }
    return Tensor.ofStrings(
        output.shape(),
        Arrays.stream(IrValue.of(new StoredTensor.Loaded(tensor)).longs())
            .mapToObj(index -> output.labels().get((int) index))
            .toList());
  }

  @Override
  public void close() {
    blas.ifPresent(CublasHandle::close);
    module.close();
    stream.close();
    context.close();
  }

  /** The arena and weights of one run. */
  private final class RunnerMemory implements AutoCloseable {
    private final DeviceMemory arena;
    private final Map<Tensor, DeviceMemory> weights = new IdentityHashMap<>();

    RunnerMemory(long arenaBytes) {
      arena = context.allocate(arenaBytes);
    }

    long address(KernelArgument.Pointer pointer) {
      return pointer instanceof KernelArgument.InArena place
          ? arena.address() + place.offset()
          : weights
              .computeIfAbsent(((KernelArgument.Weights) pointer).tensor(), this::upload)
              .address();
    }

    private DeviceMemory upload(Tensor tensor) {
      DeviceMemory memory = context.allocate(tensor.bytes().remaining());
      stream.upload(tensor.bytes(), memory, 0);
      return memory;
    }

    ByteBuffer download() {
      try (PinnedMemory host = context.allocatePinned(arena.size())) {
        stream.copy(arena, 0, host, 0, arena.size());
        stream.synchronize();
        return ByteBuffer.allocate((int) arena.size()).put(host.bytes());
      }
    }

    @Override
    public void close() {
      weights.values().forEach(DeviceMemory::close);
      arena.close();
    }
  }
}
