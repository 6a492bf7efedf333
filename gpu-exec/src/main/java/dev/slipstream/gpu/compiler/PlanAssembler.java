package dev.slipstream.gpu.compiler;

import dev.slipstream.common.conf.GpuPrecision;
import dev.slipstream.gpu.compiler.codegen.Arena;
import dev.slipstream.gpu.compiler.codegen.Launches;
import dev.slipstream.gpu.compiler.ir.Buffer;
import dev.slipstream.gpu.compiler.ir.Layout;
import dev.slipstream.gpu.compiler.ir.Operand;
import dev.slipstream.gpu.compiler.ir.Operation;
import dev.slipstream.gpu.compiler.ir.Recorder;
import dev.slipstream.gpu.compiler.ir.Value;
import dev.slipstream.gpu.compiler.passes.Fusion;
import dev.slipstream.gpu.compiler.passes.Halving;
import dev.slipstream.gpu.plan.Plan;
import java.util.ArrayList;
import java.util.List;
import java.util.OptionalLong;
import java.util.Set;
import java.util.stream.Stream;

/** Runs the passes over what was recorded, places the buffers, and generates the launches. */
final class PlanAssembler {
  private PlanAssembler() {}

  static Plan assemble(
      Recorder recorder, List<Value> inputs, List<Value> results, GpuPrecision precision) {
    List<Value> outputs = results.stream().map(result -> inArena(recorder, result)).toList();
    List<Operation> operations = recorder.operations();
    Buffer errorFlag = recorder.errorFlag();
    List<Buffer> given = new ArrayList<>(inputs.stream().map(Value::buffer).toList());
    List<Buffer> kept = new ArrayList<>(outputs.stream().map(Value::buffer).toList());
    Halving stored =
        precision == GpuPrecision.FP16
            ? Halving.of(
                Fusion.fuse(operations.stream().map(Halving::onTensorCores).toList(), kept),
                Stream.concat(given.stream(), kept.stream()).toList())
            : new Halving(Fusion.fuse(operations, kept), Set.of());
    List<Operation> fused = stored.operations();
    boolean flagged = fused.stream().anyMatch(each -> each.inputs().contains(errorFlag));
    if (flagged) {
      given.add(errorFlag);
      kept.add(errorFlag);
    }
    Arena arena = new Arena(given, fused, kept, stored.halves());
    return new Plan(
        arena.bytes(),
        inputs.stream().map(input -> binding(input, arena)).toList(),
        outputs.stream().map(output -> binding(output, arena)).toList(),
        fused.stream().map(new Launches(arena, recorder.pool(), precision)::step).toList(),
        flagged ? OptionalLong.of(arena.offset(errorFlag)) : OptionalLong.empty());
  }

  private static Value inArena(Recorder recorder, Value value) {
    if (!value.buffer().isConstant()) {
      return value;
    }
    int count = value.count();
    Buffer out = Buffer.onDevice(value.buffer().type(), count);
    recorder.add(
        new Operation.Copy(Operand.whole(value.buffer()), Layout.dense(count), count, out));
    return value.movedTo(out, value.dimensions());
  }

  private static Plan.Binding binding(Value value, Arena arena) {
    return new Plan.Binding(
        value.buffer().type(), value.shape(), arena.offset(value.buffer()), value.labels());
  }
}
