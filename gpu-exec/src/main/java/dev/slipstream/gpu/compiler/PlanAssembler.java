package dev.slipstream.gpu.compiler;

import dev.slipstream.common.conf.GpuPrecision;
import dev.slipstream.gpu.compiler.codegen.BufferAllocator;
import dev.slipstream.gpu.compiler.codegen.LaunchGenerator;
import dev.slipstream.gpu.compiler.ir.DimensionMath;
import dev.slipstream.gpu.compiler.ir.IrBuffer;
import dev.slipstream.gpu.compiler.ir.IrValue;
import dev.slipstream.gpu.compiler.ir.LoweringException;
import dev.slipstream.gpu.compiler.ir.Operand;
import dev.slipstream.gpu.compiler.ir.Operation;
import dev.slipstream.gpu.compiler.ir.OperationRecorder;
import dev.slipstream.gpu.compiler.ir.StridedLayout;
import dev.slipstream.gpu.compiler.passes.ElementwiseFusion;
import dev.slipstream.gpu.compiler.passes.HalfPrecisionPass;
import dev.slipstream.gpu.plan.LaunchPlan;
import java.util.ArrayList;
import java.util.List;
import java.util.OptionalLong;
import java.util.Set;
import java.util.stream.Stream;

/** Runs the passes over what was recorded, places the buffers, and generates the launches. */
final class PlanAssembler {
  private PlanAssembler() {}

  static LaunchPlan assemble(
      OperationRecorder recorder,
      List<IrValue> inputs,
      List<IrValue> results,
      GpuPrecision precision) {
    List<IrValue> outputs = results.stream().map(result -> inArena(recorder, result)).toList();
    List<Operation> operations = recorder.operations();
    IrBuffer errorFlag = recorder.errorFlag();
    List<IrBuffer> given = new ArrayList<>(inputs.stream().map(IrValue::buffer).toList());
    List<IrBuffer> kept = new ArrayList<>(outputs.stream().map(IrValue::buffer).toList());
    HalfPrecisionPass stored =
        precision == GpuPrecision.FP16
            ? HalfPrecisionPass.of(
                ElementwiseFusion.fuse(
                    operations.stream().map(HalfPrecisionPass::onTensorCores).toList(), kept),
                Stream.concat(given.stream(), kept.stream()).toList())
            : new HalfPrecisionPass(ElementwiseFusion.fuse(operations, kept), Set.of());
    List<Operation> fused = stored.operations();
    Stream.concat(given.stream(), fused.stream().flatMap(Operation::buffers))
        .forEach(PlanAssembler::checkSize);
    boolean flagged = fused.stream().anyMatch(each -> each.inputs().contains(errorFlag));
    if (flagged) {
      given.add(errorFlag);
      kept.add(errorFlag);
    }
    BufferAllocator arena = new BufferAllocator(given, fused, kept, stored.halves());
    return new LaunchPlan(
        arena.bytes(),
        inputs.stream().map(input -> binding(input, arena)).toList(),
        outputs.stream().map(output -> binding(output, arena)).toList(),
        fused.stream().map(new LaunchGenerator(arena, recorder.pool(), precision)::step).toList(),
        flagged ? OptionalLong.of(arena.offset(errorFlag)) : OptionalLong.empty());
  }

  private static void checkSize(IrBuffer buffer) {
    if (buffer.count() > DimensionMath.MAX_STORED_ELEMENTS) {
      throw new LoweringException(
          "it stores a tensor of over " + DimensionMath.MAX_STORED_ELEMENTS + " elements");
    }
  }

  private static IrValue inArena(OperationRecorder recorder, IrValue value) {
    if (!value.buffer().isConstant()) {
      return value;
    }
    int count = value.count();
    IrBuffer out = IrBuffer.onDevice(value.buffer().type(), count);
    recorder.add(
        new Operation.Copy(Operand.whole(value.buffer()), StridedLayout.dense(count), count, out));
    return value.movedTo(out, value.dimensions());
  }

  private static LaunchPlan.Binding binding(IrValue value, BufferAllocator arena) {
    return new LaunchPlan.Binding(
        value.buffer().type(), value.shape(), arena.offset(value.buffer()), value.labels());
  }
}
