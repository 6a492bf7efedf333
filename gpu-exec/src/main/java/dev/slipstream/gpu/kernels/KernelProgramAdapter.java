package dev.slipstream.gpu.kernels;

import dev.slipstream.gpu.cuda.nvrtc.CompilationException;
import dev.slipstream.gpu.cuda.nvrtc.RuntimeCompiler;
import dev.slipstream.gpu.plan.GpuProgram;
import dev.slipstream.gpu.plan.KernelArgument;
import dev.slipstream.gpu.plan.LaunchPlan;
import dev.slipstream.gpu.plan.UnsupportedModelException;
import dev.slipstream.model.tensor.ElementType;
import dev.slipstream.model.tensor.ModelPort;
import dev.slipstream.model.tensor.Shape;
import dev.slipstream.model.tensor.Tensor;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** Internal, though public: how the executor sees a {@link KernelProgram}. */
public final class KernelProgramAdapter implements GpuProgram {
  private final ProgramDefinition definition;
  private final Map<String, KernelArgument.Pointer> constants = new HashMap<>();
  private final Map<Integer, byte[]> compiled = new HashMap<>();

  public KernelProgramAdapter(KernelProgram program) {
    this(program.definition());
  }

  KernelProgramAdapter(ProgramDefinition definition) {
    this.definition = definition;
    for (ProgramDefinition.Constant constant : definition.constants()) {
      ByteBuffer bytes = ByteBuffer.wrap(constant.bytes());
      Tensor tensor = Tensor.of(ElementType.UINT8, Shape.of(bytes.remaining()), bytes);
      constants.put(constant.name(), new KernelArgument.Weights(tensor));
    }
  }

  @Override
  public synchronized byte[] image(int computeCapability) throws UnsupportedModelException {
    ProgramDefinition.Code code = definition.code();
    if (!code.isSource()) {
      return code.bytes();
    }
    byte[] cubin = compiled.get(computeCapability);
    if (cubin == null) {
      String source = new String(code.bytes(), StandardCharsets.UTF_8);
      try {
        // A cubin, because a driver refuses the PTX of an NVRTC that is even slightly newer.
        cubin = RuntimeCompiler.toCubin("kernels.cu", source, computeCapability);
      } catch (CompilationException e) {
        throw new UnsupportedModelException(String.valueOf(e.getMessage()));
      }
      compiled.put(computeCapability, cubin);
    }
    return cubin;
  }

  @Override
  public LaunchPlan plan(List<Shape> inputShapes) throws UnsupportedModelException {
    List<Shape> declared = definition.signature().inputs().stream().map(ModelPort::shape).toList();
    ArgumentChecks.require(
        inputShapes.stream().map(shape -> shape.withRows(Shape.ANY)).toList().equals(declared),
        "the kernels take inputs of shapes " + declared + ", but were given " + inputShapes);
    return KernelLaunchPlanner.plan(
        definition, constants, Math.toIntExact(inputShapes.get(0).get(0)));
  }
}
