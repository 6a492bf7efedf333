package dev.slipstream.gpu.cpu.rows;

import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;

/** Operators that pick, join or pad along an axis. */
final class Selections {
  private Selections() {}

  static void addTo(Rule.Table rules) {
    rules.one("Gather", Selections::gather);
    rules.one("GatherElements", Selections::gatherElements);
    rules.one("Slice", Selections::slice);
    rules.one("Concat", Selections::concat);
    rules.many("Split", Selections::split);
    rules.one("Pad", Selections::pad);
    rules.one("OneHot", Selections::oneHot);
    rules.one("Trilu", call -> call.firstAmongWeights().withinRowFrom(-2).mapped());
  }

  /** An index that may count from the end, held within bounds. */
  static long clamp(long index, long size, long lowest, long highest) {
    return Math.max(lowest, Math.min(highest, index < 0 ? index + size : index));
  }

  private static Value gather(Call call) {
    Value table = call.any(0);
    Value indexes = call.data(1);
    if (table.integers() != null && table.rank() == 1 && indexes.integers() != null) {
      List<Long> elements = table.integers();
      return indexes.withIntegers(
          indexes.integers().stream()
              .map(i -> elements.get(Math.toIntExact(i < 0 ? i + elements.size() : i)))
              .toList());
    }
    return gather(call.data(0), call.integer("axis", 0), indexes);
  }

  static Value gather(Value table, long named, Value indexes) {
    int axis = table.withinRow(named);
    Value result = table.spliced(axis, 1, indexes.dimensions());
    if (!indexes.hasRows()) {
      return result;
    }
    if (table.hasRows()) {
      throw new NoProof("combines different rows");
    }
    return new Value(result.dimensions(), axis + indexes.axis(), indexes.run(), null);
  }

  private static Value gatherElements(Call call) {
    Value table = call.data(0);
    Value indexes = call.data(1);
    int axis = table.withinRow(call.integer("axis", 0));
    boolean ownRow =
        table.hasRows()
            ? table.axis() == indexes.axis() && table.run() == indexes.run()
            : !indexes.hasRows() || indexes.axis() == axis;
    if (!ownRow) {
      throw NoProof.byPosition();
    }
    return indexes.mapped();
  }

  private static Value slice(Call call) {
    List<Long> starts = call.constants(1, "starts");
    List<Long> ends = call.has(2) ? call.sizes(2) : call.node().integers("ends");
    List<Long> axes = call.constants(3, "axes");
    List<Long> steps = call.constants(4, "steps");
    Value result = call.any(0);
    for (int i = 0; i < starts.size(); i++) {
      int axis = result.resolve(axes.isEmpty() ? i : axes.get(i));
      long step = steps.isEmpty() ? 1 : steps.get(i);
      if (axis == result.axis()) {
        if (starts.get(i) != 0 || step != 1 || ends.get(i) < result.size(axis)) {
          throw NoProof.acrossRows();
        }
      } else if (Value.countsRows(ends.get(i))) {
        throw NoProof.byBatchSize();
      } else {
        result = slice(result, axis, starts.get(i), ends.get(i), step);
      }
    }
    return result;
  }

  private static Value slice(Value input, int axis, long start, long end, long step) {
    long size = input.size(axis);
    long highest = step > 0 ? size : size - 1;
    long first = clamp(start, size, 0, highest);
    long last = clamp(end, size, step > 0 ? 0 : -1, highest);
    long count = Math.max(0, -Math.floorDiv(first - last, step));
    return input.viewedAs(
        input.resized(axis, count),
        first * input.stride(axis),
        own -> input.stride(own) * (own == axis ? step : 1));
  }

  private static Value concat(Call call) {
    List<Value> parts = call.all();
    int axis = parts.get(0).resolve(call.integer("axis", 0));
    long size = parts.stream().map(part -> part.size(axis)).reduce(0L, Math::addExact);
    if (size <= Constants.MAX_KNOWN_INTEGERS
        && parts.stream().allMatch(part -> part.integers() != null && part.rank() == 1)) {
      return Value.vector(
          IntStream.range(0, parts.size()).mapToObj(call::sizes).flatMap(List::stream).toList());
    }
    return Combination.broadcast(
        IntStream.range(0, parts.size()).mapToObj(i -> call.data(i).resized(axis, size)).toList());
  }

  private static List<Value> split(Call call) {
    Value input = call.any(0);
    int axis = input.withinRow(call.integer("axis", 0));
    List<Long> sizes = call.constants(1, "split");
    int count = call.node().outputs().size();
    List<Value> parts = new ArrayList<>();
    long start = 0;
    for (int i = 0; i < count; i++) {
      long end = start + (sizes.isEmpty() ? (input.size(axis) + count - 1) / count : sizes.get(i));
      parts.add(slice(input, axis, start, end, 1));
      start = end;
    }
    return parts;
  }

  private static Value pad(Call call) {
    Value result = call.firstAmongWeights().mapped();
    List<Long> pads = call.constants(1, "pads");
    for (int i = 0; i < pads.size() / 2; i++) {
      int axis = result.resolve(call.has(3) ? call.constants(3).get(i) : i);
      long after = pads.get(i + pads.size() / 2);
      if (pads.get(i) != 0 || after != 0) {
        result = result.resized(axis, result.size(axis) + pads.get(i) + after);
      }
    }
    return result;
  }

  private static Value oneHot(Call call) {
    return call.firstAmongWeights().inserted(call.integer("axis", -1), call.constants(1).get(0));
  }
}
