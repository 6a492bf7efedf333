package dev.slipstream.gpu.plan;

import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.TreeMap;
import java.util.stream.Stream;

/** Places buffers so that those alive at one time do not overlap. */
final class Arena {
  private final Map<Buffer, Long> offsets = new HashMap<>();
  private final TreeMap<Long, Buffer> alive = new TreeMap<>();
  private long bytes = Plan.ALIGNMENT;

  /**
   * An operation's outputs never share memory with its inputs, which lets kernels say that their
   * pointers are restricted.
   *
   * @param given filled before the first operation
   * @param kept read after the last
   */
  Arena(List<Buffer> given, List<Operation> operations, List<Buffer> kept) {
    Map<Buffer, Operation> lastUse = new HashMap<>();
    operations.forEach(operation -> touched(operation).forEach(b -> lastUse.put(b, operation)));
    kept.forEach(lastUse::remove);
    given.forEach(this::place);
    for (Operation operation : operations) {
      operation.outputs().forEach(this::place);
      touched(operation)
          .filter(buffer -> operation.equals(lastUse.get(buffer)))
          .forEach(alive.values()::remove);
    }
    // What is empty has no writer.
    kept.forEach(this::place);
  }

  long bytes() {
    return bytes;
  }

  long offset(Buffer buffer) {
    return buffer.count() == 0 ? 0 : Objects.requireNonNull(offsets.get(buffer));
  }

  private static Stream<Buffer> touched(Operation operation) {
    return Stream.concat(operation.inputs().stream(), operation.outputs().stream());
  }

  /** Takes the first gap that is large enough. */
  private void place(Buffer buffer) {
    if (buffer.count() == 0 || offsets.containsKey(buffer)) {
      return;
    }
    long offset = 0;
    for (Map.Entry<Long, Buffer> taken : alive.entrySet()) {
      if (taken.getKey() - offset >= size(buffer)) {
        break;
      }
      offset = taken.getKey() + size(taken.getValue());
    }
    offsets.put(buffer, offset);
    alive.put(offset, buffer);
    bytes = Math.max(bytes, offset + size(buffer));
  }

  private static long size(Buffer buffer) {
    return (buffer.bytes() + Plan.ALIGNMENT - 1) / Plan.ALIGNMENT * Plan.ALIGNMENT;
  }
}
