package dev.slipstream.model.onnx;

import java.util.List;
import java.util.Set;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/**
 * What a model makes of an entry that a sparse vector leaves out. To most libraries that is a zero.
 * To XGBoost it is a missing value, as it is to LightGBM with {@code zero_as_missing}, and only
 * trees can tell the two apart.
 */
public final class SparseInputCheck {
  private static final String LEAF = "LEAF";
  private static final String MODES = "nodes_modes";
  private static final String MISSING_IS_TRUE = "nodes_missing_value_tracks_true";

  /** Any converter may hold XGBoost's trees, which are known by splitting on "less than". */
  private static final Set<String> MODES_OF_OTHERS = Set.of(LEAF, "BRANCH_LEQ", "BRANCH_GT");

  private SparseInputCheck() {}

  /** Whether the file shows that a zero gives the answer of the model's own library. */
  public static boolean absentIsZero(OnnxModel model) {
    return trees(model.graph())
        .allMatch(
            trees ->
                // The operator of this very name is newer, and has other attributes.
                !trees.operator().equals("TreeEnsemble")
                    && (libraryMeansZero(model.producer(), trees)
                        || splitsZeroAsMissing(model.graph(), trees)));
  }

  private static Stream<OnnxNode> trees(OnnxGraph graph) {
    return graph.nodes().stream()
        .flatMap(
            node ->
                node.operator().startsWith("TreeEnsemble")
                    ? Stream.of(node)
                    : node.subgraphs().stream().flatMap(SparseInputCheck::trees));
  }

  private static boolean libraryMeansZero(String producer, OnnxNode trees) {
    return MODES_OF_OTHERS.containsAll(trees.strings(MODES))
        && switch (producer) {
          case "skl2onnx", "CatBoost" -> true;
          // Spark ML's trees have no side for missing values, and LightGBM's have.
          case "OnnxMLTools" -> !trees.integers(MISSING_IS_TRUE).contains(1L);
          default -> false;
        };
  }

  private static boolean splitsZeroAsMissing(OnnxGraph graph, OnnxNode trees) {
    List<String> modes = trees.strings(MODES);
    List<Float> thresholds = trees.floats("nodes_values");
    List<Long> missingIsTrue = trees.integers(MISSING_IS_TRUE);
    // An operator before the trees could turn a zero into anything.
    return graph.inputs().stream().anyMatch(input -> trees.inputs().contains(input.name()))
        && thresholds.size() == modes.size()
        && IntStream.range(0, modes.size())
            .allMatch(
                node ->
                    splitsAlike(
                        modes.get(node),
                        thresholds.get(node),
                        node < missingIsTrue.size() && missingIsTrue.get(node) != 0));
  }

  private static boolean splitsAlike(String mode, float threshold, boolean missingIsTrue) {
    return switch (mode) {
      case LEAF -> true;
      case "BRANCH_LT" -> missingIsTrue == (0 < threshold);
      case "BRANCH_LEQ" -> missingIsTrue == (0 <= threshold);
      case "BRANCH_GT" -> missingIsTrue == (0 > threshold);
      case "BRANCH_GTE" -> missingIsTrue == (0 >= threshold);
      case "BRANCH_EQ" -> missingIsTrue == (0 == threshold);
      default -> false;
    };
  }
}
