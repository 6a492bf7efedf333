package dev.slipstream.model.analysis;

import dev.slipstream.model.onnx.StoredTensor;
import dev.slipstream.model.tensor.ElementType;
import dev.slipstream.model.tensor.Tensor;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.stream.IntStream;

/** Operators that read, make or change a shape. */
final class ReshapeRules {
  private ReshapeRules() {}

  static void addTo(ShapeRuleTable rules) {
    rules.one("Shape", ReshapeRules::shape);
    rules.one(
        "Size",
        call -> TensorInfo.constant(List.of()).withIntegers(List.of(call.any(0).elements())));
    rules.one("Reshape", ReshapeRules::reshape);
    rules.one("Flatten", ReshapeRules::flatten);
    rules.one("Squeeze", ReshapeRules::squeeze);
    rules.one("Unsqueeze", ReshapeRules::unsqueeze);
    rules.one("Transpose", ReshapeRules::permutation, ReshapeRules::transpose);
    rules.one("Expand", call -> expand(call, call.data(0), call.sizes(1)));
    rules.one("ConstantOfShape", ReshapeRules::constantOfShape);
    rules.one("Tile", ReshapeRules::tile);
    rules.one("Range", ReshapeRules::range);
  }

  private static TensorInfo shape(NodeContext call) {
    TensorInfo input = call.any(0);
    AxisSlice part =
        AxisSlice.of(
            0, input.rank(), call.integer("start", 0), call.integer("end", input.rank()), 1);
    return TensorInfo.vector(
        input.dimensions().stream().skip(part.first()).limit(part.count()).toList());
  }

  private static TensorInfo reshape(NodeContext call) {
    TensorInfo input = call.any(0);
    List<Long> target = new ArrayList<>(call.sizes(1));
    for (int i = 0; i < target.size(); i++) {
      if (target.get(i) == 0 && call.integer("allowzero", 0) == 0) {
        target.set(i, input.size(i));
      }
    }
    if (target.contains(-1L)) {
      target.set(target.indexOf(-1L), input.elements() / Math.max(1, -TensorInfo.product(target)));
    }
    return input.reshaped(target, call.rows());
  }

  private static TensorInfo flatten(NodeContext call) {
    TensorInfo input = call.any(0);
    long named = call.integer("axis", 1);
    int axis = named == input.rank() ? input.rank() : input.resolve(named);
    long before = TensorInfo.product(input.dimensions().subList(0, axis));
    long after = TensorInfo.product(input.dimensions().subList(axis, input.rank()));
    return input.reshaped(List.of(before, after), call.rows());
  }

  private static TensorInfo squeeze(NodeContext call) {
    TensorInfo input = call.any(0);
    List<Integer> axes = call.constants(1, "axes").stream().map(input::withinRow).toList();
    if (axes.isEmpty() && input.hasRows()) {
      // It would take the batch axis of a lone row too.
      call.analysis().needsTwoRows();
    }
    List<Long> kept =
        IntStream.range(0, input.rank())
            .filter(axis -> axes.isEmpty() ? input.size(axis) != 1 : !axes.contains(axis))
            .mapToObj(input::size)
            .toList();
    return input.reshaped(kept, call.rows());
  }

  private static TensorInfo unsqueeze(NodeContext call) {
    TensorInfo input = call.any(0);
    List<Long> axes = call.constants(1, "axes");
    TensorInfo.checkRank(axes.size());
    List<Long> target = new ArrayList<>(input.dimensions());
    TensorInfo.resolveDistinct(axes, input.rank() + axes.size()).stream()
        .sorted()
        .forEach(axis -> target.add(axis, 1L));
    return input.reshaped(target, call.rows());
  }

  private static List<Integer> permutation(NodeContext call) {
    int rank = call.any(0).rank();
    if (!call.node().has("perm")) {
      return IntStream.range(0, rank).mapToObj(axis -> rank - 1 - axis).toList();
    }
    List<Long> order = call.node().integers("perm");
    if (order.size() != rank) {
      throw new IllegalArgumentException(order + " is no order of " + rank + " axes");
    }
    return TensorInfo.resolveDistinct(order, rank);
  }

  private static TensorInfo transpose(NodeContext call) {
    TensorInfo input = call.data(0);
    List<Integer> order = call.axes();
    TensorInfo result = new AxisAlignment(input.rank()).add(input, order::indexOf).value();
    return input.viewedAs(result, 0, own -> input.stride(order.get(own)));
  }

  /** Copies are alike for all rows, so an axis that grows to the batch's size may hold the rows. */
  private static TensorInfo expand(NodeContext call, TensorInfo input, List<Long> sizes) {
    int rank = Math.max(input.rank(), sizes.size());
    TensorInfo wide = input.spliced(0, 0, Collections.nCopies(rank - input.rank(), 1L));
    List<Long> target = new ArrayList<>(wide.dimensions());
    int axis = wide.axis();
    long run = wide.run();
    for (int i = rank - sizes.size(); i < rank; i++) {
      long size = sizes.get(i - rank + sizes.size());
      if (wide.size(i) == 1) {
        target.set(i, size);
        if (axis == TensorInfo.NO_ROWS
            && (TensorInfo.countsRows(size) || (i == 0 && size == call.rows()))) {
          axis = i;
          run = size / call.rows();
        }
      } else if (size != 1 && size != wide.size(i)) {
        throw new AnalysisException("asks for a shape that does not fit every batch");
      }
    }
    TensorInfo result = new TensorInfo(target, axis, run, null);
    return input.integers() != null && input.elements() == 1
        ? filled(result, input.integers().get(0))
        : result;
  }

  private static TensorInfo constantOfShape(NodeContext call) {
    TensorInfo element = TensorInfo.constant(List.of());
    for (StoredTensor given : call.node().tensors("value")) {
      if (given instanceof StoredTensor.Loaded loaded) {
        element = element.withIntegers(GraphConstants.valueOf(loaded.tensor()).integers());
      }
    }
    return expand(call, element, call.sizes(0));
  }

  /** A short vector of one integer is on its way to be a shape, whatever its length. */
  private static TensorInfo filled(TensorInfo result, long element) {
    return result.rank() == 1 && result.size(0) <= GraphConstants.MAX_KNOWN_INTEGERS
        ? TensorInfo.vector(Collections.nCopies((int) result.size(0), element))
        : result;
  }

  private static TensorInfo tile(NodeContext call) {
    TensorInfo result = call.data(0).mapped();
    List<Long> repeats = call.sizes(1);
    List<Long> stretched = new ArrayList<>(repeats);
    for (int axis = 0; axis < result.rank(); axis++) {
      if (result.size(axis) != 1 && repeats.get(axis) != 1) {
        result = result.resized(axis, Math.multiplyExact(result.size(axis), repeats.get(axis)));
        stretched.set(axis, 1L);
      }
    }
    return expand(call, result, stretched);
  }

  private static TensorInfo range(NodeContext call) {
    long length;
    if (call.weights(0).integers() != null) {
      long span = Math.subtractExact(call.constant(1, "limit"), call.constant(0, "start"));
      length = -Math.floorDiv(-span, call.constant(2, "delta"));
    } else {
      double span = real(call, 1) - real(call, 0);
      // ONNX Runtime subtracts in the type of the bounds.
      double steps =
          (call.tensor(0).type() == ElementType.FLOAT ? (float) span : span) / real(call, 2);
      if (!Double.isFinite(steps)) {
        throw new IllegalArgumentException("it has no end");
      }
      length = (long) Math.ceil(steps);
    }
    return TensorInfo.constant(List.of(Math.max(0, length)));
  }

  private static double real(NodeContext call, int input) {
    Tensor number = call.tensor(input);
    return switch (number.type()) {
      case FLOAT -> number.bytes().getFloat(0);
      case INT16 -> number.bytes().getShort(0);
      case DOUBLE -> number.bytes().getDouble(0);
      default -> throw new AnalysisException("has bounds that are not known");
    };
  }
}
