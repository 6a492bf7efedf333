package dev.slipstream.model.analysis;

import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.LongStream;

/** Operators that pick, join or pad along an axis. */
final class SelectionRules {
  private SelectionRules() {}

  static void addTo(ShapeRuleTable rules) {
    rules.one("Gather", AxesRule.axis(0), SelectionRules::gather);
    rules.one("GatherElements", AxesRule.axis(0), SelectionRules::gatherElements);
    rules.one("GatherND", SelectionRules::gatherTuples);
    rules.one("Slice", SelectionRules::slice);
    rules.one("Concat", AxesRule.axis(0), SelectionRules::concat);
    rules.many("Split", AxesRule.axis(0), SelectionRules::split);
    rules.one("Pad", SelectionRules::pad);
    rules.one("OneHot", SelectionRules::oneHot);
    rules.one("Trilu", call -> call.firstAmongWeights().withinRowFrom(-2).mapped());
  }

  private static TensorInfo gather(NodeContext call) {
    TensorInfo table = call.any(0);
    TensorInfo indexes = call.data(1);
    if (table.integers() != null && table.rank() == 1 && indexes.integers() != null) {
      List<Long> elements = table.integers();
      return indexes.withIntegers(
          indexes.integers().stream()
              .map(i -> elements.get(Math.toIntExact(i < 0 ? i + elements.size() : i)))
              .toList());
    }
    return gather(call.data(0), call.axis(), indexes);
  }

  static TensorInfo gather(TensorInfo table, long named, TensorInfo indexes) {
    int axis = table.withinRow(named);
    TensorInfo result = table.spliced(axis, 1, indexes.dimensions());
    if (!indexes.hasRows()) {
      return result;
    }
    if (table.hasRows()) {
      throw new AnalysisException("combines different rows");
    }
    return new TensorInfo(result.dimensions(), axis + indexes.axis(), indexes.run(), null);
  }

  private static TensorInfo gatherElements(NodeContext call) {
    TensorInfo table = call.data(0);
    TensorInfo indexes = call.data(1);
    int axis = table.withinRow(call.axis());
    boolean ownRow =
        table.hasRows()
            ? table.axis() == indexes.axis() && table.run() == indexes.run()
            : !indexes.hasRows() || indexes.axis() == axis;
    if (!ownRow) {
      throw AnalysisException.byPosition();
    }
    return indexes.mapped();
  }

  /** {@link RowNumbers} has the case of tuples that start with a row's own number. */
  private static TensorInfo gatherTuples(NodeContext call) {
    TensorInfo table = call.data(0);
    TensorInfo indexes = call.data(1);
    long batchRank = call.integer("batch_dims", 0);
    int last = indexes.rank() - 1;
    if (batchRank < 0 || batchRank > last) {
      throw new IllegalArgumentException("its batch_dims is " + batchRank);
    }
    boolean batchHasRows = indexes.hasRows() && indexes.axis() < batchRank;
    boolean ownRow =
        table.hasRows()
            ? batchHasRows && table.axis() == indexes.axis() && table.run() == indexes.run()
            : !batchHasRows;
    if (!ownRow) {
      throw AnalysisException.byPosition();
    }
    return indexes.spliced(last, 1, table.sizesFrom(batchRank + indexes.size(last)));
  }

  static List<AxisSlice> slices(NodeContext call) {
    TensorInfo input = call.any(0);
    List<Long> starts = call.constants(1, "starts");
    List<Long> ends = call.has(2) ? call.sizes(2) : call.node().integers("ends");
    List<Integer> axes = TensorInfo.resolveDistinct(call.constants(3, "axes"), input.rank());
    List<Long> steps = call.constants(4, "steps");
    List<AxisSlice> slices = new ArrayList<>();
    for (int i = 0; i < starts.size(); i++) {
      int axis = axes.isEmpty() ? input.resolve(i) : axes.get(i);
      long step = steps.isEmpty() ? 1 : steps.get(i);
      if (axis == input.axis()) {
        if (starts.get(i) != 0 || step != 1 || ends.get(i) < input.size(axis)) {
          throw AnalysisException.acrossRows();
        }
      } else if (TensorInfo.countsRows(ends.get(i))) {
        throw AnalysisException.byBatchSize();
      } else {
        slices.add(AxisSlice.of(axis, input.size(axis), starts.get(i), ends.get(i), step));
      }
    }
    return slices;
  }

  private static TensorInfo slice(NodeContext call) {
    TensorInfo result = call.any(0);
    for (AxisSlice part : slices(call)) {
      result = slice(result, part);
    }
    return result;
  }

  private static TensorInfo slice(TensorInfo input, AxisSlice part) {
    return input.viewedAs(
        input.resized(part.axis(), part.count()),
        part.first() * input.stride(part.axis()),
        own -> input.stride(own) * (own == part.axis() ? part.step() : 1));
  }

  private static TensorInfo concat(NodeContext call) {
    List<TensorInfo> parts = call.all();
    int axis = call.axis();
    long size = parts.stream().map(part -> part.size(axis)).reduce(0L, Math::addExact);
    if (size <= GraphConstants.MAX_KNOWN_INTEGERS
        && parts.stream().allMatch(part -> part.integers() != null && part.rank() == 1)) {
      return TensorInfo.vector(
          IntStream.range(0, parts.size()).mapToObj(call::sizes).flatMap(List::stream).toList());
    }
    return AxisAlignment.broadcast(
        IntStream.range(0, parts.size()).mapToObj(i -> call.data(i).resized(axis, size)).toList());
  }

  private static List<TensorInfo> split(NodeContext call) {
    TensorInfo input = call.any(0);
    int axis = input.withinRow(call.axis());
    long size = input.size(axis);
    int count = call.node().outputs().size();
    List<Long> lengths = call.constants(1, "split");
    if (lengths.isEmpty()) {
      long each = (size + count - 1) / count;
      lengths = LongStream.range(0, count).mapToObj(i -> Math.min(each, size - i * each)).toList();
    }
    List<TensorInfo> parts = new ArrayList<>();
    long start = 0;
    for (long length : lengths) {
      parts.add(slice(input, new AxisSlice(axis, start, length, 1)));
      start += length;
    }
    return parts;
  }

  private static TensorInfo pad(NodeContext call) {
    TensorInfo result = call.firstAmongWeights().mapped();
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

  private static TensorInfo oneHot(NodeContext call) {
    return call.firstAmongWeights().inserted(call.integer("axis", -1), call.constants(1).get(0));
  }
}
