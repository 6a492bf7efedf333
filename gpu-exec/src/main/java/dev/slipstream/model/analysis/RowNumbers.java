package dev.slipstream.model.analysis;

import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * Follows the integers that come from a Range over the batch. They tell rows apart by their place,
 * so all that may be done with them is to let each row pick from itself, as transformers spells
 * {@code mask[batch, key]}.
 */
final class RowNumbers {
  private static final Set<String> MOVES = Set.of("Expand", "Identity", "Reshape", "Unsqueeze");

  /** What a tensor's elements are. */
  private sealed interface Indexes {}

  /**
   * The row's number times {@code perRow}, which is 0 for a plain range, plus 0 to {@code most}.
   */
  private record Linear(long perRow, long most) implements Indexes {}

  /** Tuples along the last axis, which start with the row's number and go on with any data. */
  private record Tuples() implements Indexes {}

  /** Something else of the row's place, which is good only for its shape. */
  private record Opaque() implements Indexes {}

  private static final Linear OWN_ROW = new Linear(1, 0);

  private final Map<String, Indexes> known = new HashMap<>();

  /** A subgraph may use none of them. */
  void inherit(RowNumbers outer) {
    outer.known.keySet().stream()
        .filter(outer::dependsOnPlace)
        .forEach(name -> known.put(name, new Opaque()));
  }

  boolean dependsOnPlace(String value) {
    Indexes indexes = known.get(value);
    return indexes != null && !(indexes instanceof Linear linear && linear.perRow == 0);
  }

  /** Applies the node's rule, unless the node makes row numbers or picks by them. */
  List<TensorInfo> apply(NodeContext call, ShapeRule rule) {
    String operator = call.node().qualifiedOperator();
    if (operator.equals("Range") && isFromZeroByOne(call) && call.any(1).integers() != null) {
      long limit = call.sizes(1).get(0);
      if (limit == TensorInfo.ANY_ROWS) {
        note(call, OWN_ROW);
        return List.of(new TensorInfo(List.of(limit), 0, 1, null));
      }
      note(call, new Linear(0, limit - 1));
      return rule.apply(call);
    }
    if (call.node().inputs().stream().noneMatch(this::dependsOnPlace)) {
      if (MOVES.contains(operator) && of(call, 0) instanceof Linear range) {
        note(call, range);
      }
      return rule.apply(call);
    }
    Optional<TensorInfo> picked = ownRows(call, operator);
    if (picked.isPresent()) {
      return List.of(picked.get());
    }
    if (!operator.equals("Shape")) {
      note(call, follow(call, operator));
    }
    return rule.apply(call);
  }

  private static boolean isFromZeroByOne(NodeContext call) {
    return List.of(0L).equals(call.any(0).integers()) && List.of(1L).equals(call.any(2).integers());
  }

  private Indexes follow(NodeContext call, String operator) {
    Indexes first = of(call, 0);
    if (MOVES.contains(operator) && first instanceof Linear) {
      return first;
    }
    return switch (operator) {
      case "Max" -> new Opaque();
      case "Add" -> {
        if (first instanceof Linear a && of(call, 1) instanceof Linear b) {
          yield new Linear(Math.addExact(a.perRow, b.perRow), Math.addExact(a.most, b.most));
        }
        throw AnalysisException.byPosition();
      }
      case "Mul" -> {
        List<Long> factor = call.data(1).integers();
        if (first instanceof Linear a
            && factor != null
            && factor.size() == 1
            && factor.get(0) > 0) {
          long by = factor.get(0);
          yield new Linear(Math.multiplyExact(a.perRow, by), Math.multiplyExact(a.most, by));
        }
        throw AnalysisException.byPosition();
      }
      case "Concat" -> {
        int last = call.any(0).rank() - 1;
        if (OWN_ROW.equals(first)
            && call.axis() == last
            && call.any(0).size(last) == 1
            && IntStream.range(1, call.node().inputs().size()).noneMatch(i -> isByPlace(call, i))) {
          yield new Tuples();
        }
        throw AnalysisException.byPosition();
      }
      default -> throw AnalysisException.byPosition();
    };
  }

  /** The result, if the node picks from a table whose first axis is the batch, each row its own. */
  private Optional<TensorInfo> ownRows(NodeContext call, String operator) {
    if (!operator.startsWith("Gather") || isByPlace(call, 0)) {
      return Optional.empty();
    }
    TensorInfo table = call.data(0);
    TensorInfo indexes = call.data(1);
    if (table.axis() != 0 || table.size(0) != table.run() * TensorInfo.ANY_ROWS) {
      return Optional.empty();
    }
    if (operator.equals("Gather")
        && call.axis() == 0
        && of(call, 1) instanceof Linear linear
        && linear.perRow == table.run()
        && linear.most < linear.perRow) {
      return Optional.of(indexes.spliced(indexes.rank(), 0, table.sizesFrom(1)));
    }
    if (operator.equals("GatherND")
        && call.integer("batch_dims", 0) == 0
        && of(call, 1) instanceof Tuples
        && table.run() == 1) {
      int last = indexes.rank() - 1;
      return Optional.of(indexes.spliced(last, 1, table.sizesFrom(indexes.size(last))));
    }
    return Optional.empty();
  }

  private @Nullable Indexes of(NodeContext call, int input) {
    return known.get(call.node().inputs().get(input));
  }

  private boolean isByPlace(NodeContext call, int input) {
    return dependsOnPlace(call.node().inputs().get(input));
  }

  private void note(NodeContext call, Indexes indexes) {
    known.put(call.node().outputs().get(0), indexes);
  }
}
