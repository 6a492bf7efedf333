package dev.slipstream.gpu.compiler.codegen;

import dev.slipstream.gpu.compiler.ir.IrBuffer;
import dev.slipstream.gpu.compiler.ir.Operation;
import dev.slipstream.gpu.plan.LaunchPlan;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.TreeMap;

/** Places buffers so that those alive at one time do not overlap. */
public final class BufferAllocator {
  private final Map<IrBuffer, Long> offsets = new HashMap<>();
  private final TreeMap<Long, IrBuffer> alive = new TreeMap<>();
  private final Set<IrBuffer> halves;
  private long bytes = LaunchPlan.ALIGNMENT;

  /**
   * An operation's outputs never share memory with its inputs, which lets kernels say that their
   * pointers are restricted.
   *
   * @param given filled before the first operation
   * @param kept read after the last
   * @param halves the floats that are stored as fp16
   */
  public BufferAllocator(
      List<IrBuffer> given, List<Operation> operations, List<IrBuffer> kept, Set<IrBuffer> halves) {
    this.halves = halves;
    Map<IrBuffer, Operation> lastUse = new HashMap<>();
    operations.forEach(operation -> operation.buffers().forEach(b -> lastUse.put(b, operation)));
    kept.forEach(lastUse::remove);
    given.forEach(this::place);
    for (Operation operation : operations) {
      operation.outputs().forEach(this::place);
      operation
          .buffers()
          .filter(buffer -> operation.equals(lastUse.get(buffer)))
          .forEach(alive.values()::remove);
    }
    // What is empty has no writer.
    kept.forEach(this::place);
  }

  public long bytes() {
    return bytes;
  }

  public long offset(IrBuffer buffer) {
    return buffer.count() == 0 ? 0 : Objects.requireNonNull(offsets.get(buffer));
  }

  boolean isHalf(IrBuffer buffer) {
    return halves.contains(buffer);
  }

  /** Takes the first gap that is large enough. */
  private void place(IrBuffer buffer) {
    if (buffer.count() == 0 || offsets.containsKey(buffer)) {
      return;
    }
    long offset = 0;
    for (Map.Entry<Long, IrBuffer> taken : alive.entrySet()) {
      if (taken.getKey() - offset >= size(buffer)) {
        break;
      }
      offset = taken.getKey() + size(taken.getValue());
    }
    offsets.put(buffer, offset);
    alive.put(offset, buffer);
    bytes = Math.max(bytes, offset + size(buffer));
  }

  private long size(IrBuffer buffer) {
    return (buffer.bytes() / (isHalf(buffer) ? 2 : 1) + LaunchPlan.ALIGNMENT - 1)
        / LaunchPlan.ALIGNMENT
        * LaunchPlan.ALIGNMENT;
  }
}
