package dev.slipstream.model.trees;

import dev.slipstream.model.onnx.OnnxNode;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/**
 * Lays out the trees of a TreeEnsembleRegressor or TreeEnsembleClassifier for {@link TreeEnsemble}.
 * What is unusual or malformed gives an {@link IllegalArgumentException}.
 */
final class TreeEnsembleReader {
  private record NodeId(long tree, long node) {}

  private final List<Long> treeIds;
  private final List<Long> nodeIds;
  private final List<String> modes;
  private final List<Long> features;
  private final List<Float> thresholds;
  private final List<Long> ifTrue;
  private final List<Long> ifFalse;
  private final List<Long> nanIsTrue;
  private final List<Long> targetIds;
  private final List<Float> weights;
  private final Map<NodeId, Integer> places = new HashMap<>();

  /** By a leaf's place, its places in {@link #weights}. */
  private final Map<Integer, List<Integer>> votes = new HashMap<>();

  private final Map<TreeEnsemble.Column, Integer> columns = new LinkedHashMap<>();

  /** The {@code prefix} is that of the leaves' attributes. */
  TreeEnsembleReader(OnnxNode node, String prefix) {
    treeIds = node.integers("nodes_treeids");
    nodeIds = node.integers("nodes_nodeids");
    modes = node.strings("nodes_modes");
    features = node.integers("nodes_featureids");
    thresholds = node.floats("nodes_values");
    ifTrue = node.integers("nodes_truenodeids");
    ifFalse = node.integers("nodes_falsenodeids");
    List<Long> tracks = node.integers("nodes_missing_value_tracks_true");
    nanIsTrue = tracks.isEmpty() ? Collections.nCopies(treeIds.size(), 0L) : tracks;
    targetIds = node.integers(prefix + "ids");
    weights = node.floats(prefix + "weights");
    List<Long> leafTrees = node.integers(prefix + "treeids");
    List<Long> leaves = node.integers(prefix + "nodeids");
    requireOneLength(treeIds, nodeIds, modes, features, thresholds, ifTrue, ifFalse, nanIsTrue);
    requireOneLength(targetIds, weights, leafTrees, leaves);
    require(weights.stream().allMatch(Float::isFinite));
    for (int place = 0; place < treeIds.size(); place++) {
      require(places.put(new NodeId(treeIds.get(place), nodeIds.get(place)), place) == null);
    }
    for (int vote = 0; vote < weights.size(); vote++) {
      votes
          .computeIfAbsent(
              placeOf(leafTrees.get(vote), leaves.get(vote)), leaf -> new ArrayList<>())
          .add(vote);
    }
  }

  boolean hasNegativeWeight() {
    return weights.stream().anyMatch(weight -> weight < 0);
  }

  /** Each of the targets must have a tree, as ONNX Runtime passes over a class that has no vote. */
  TreeEnsemble read(long targets, List<Float> baseValues) {
    Set<Long> voted = Set.copyOf(targetIds);
    require(voted.size() == targets && voted.stream().allMatch(id -> id >= 0 && id < targets));
    require(baseValues.isEmpty() || baseValues.size() == targets);
    require(baseValues.stream().allMatch(Float::isFinite));
    List<TreeEnsemble.Tree> trees = new ArrayList<>();
    for (int root = 0, end = 0; root < treeIds.size(); root = end) {
      while (end < treeIds.size() && treeIds.get(end).equals(treeIds.get(root))) {
        end++;
      }
      trees.add(tree(root, end));
    }
    float[] base = new float[(int) targets];
    IntStream.range(0, baseValues.size()).forEach(target -> base[target] = baseValues.get(target));
    return new TreeEnsemble(List.copyOf(columns.keySet()), trees, base);
  }

  /** Breadth first, with a split's two children side by side. */
  private TreeEnsemble.Tree tree(int root, int end) {
    int size = end - root;
    require(size <= 1 << TreeEnsemble.CHILD_BITS);
    List<Integer> order = new ArrayList<>(List.of(root));
    long[] nodes = new long[size];
    int[] depths = new int[size];
    for (int at = 0; at < order.size(); at++) {
      int place = order.get(at);
      if (isLeaf(place)) {
        nodes[at] = TreeEnsemble.leaf(at);
      } else {
        require(order.size() + 2 <= size && !votes.containsKey(place));
        Arrays.fill(depths, order.size(), order.size() + 2, depths[at] + 1);
        nodes[at] = split(place, order);
      }
    }
    require(
        order.stream().filter(place -> place >= root && place < end).distinct().count() == size);
    int[] targets = targetsOf(order.get(size - 1));
    // Each leaf must list them all, so this is no more than the file has.
    require(
        order.stream()
            .filter(this::isLeaf)
            .allMatch(leaf -> Arrays.equals(targetsOf(leaf), targets)));
    float[] values = new float[size * targets.length];
    for (int at = 0; at < size; at++) {
      int next = at * targets.length;
      for (int vote : votes.getOrDefault(order.get(at), List.of())) {
        values[next++] = weights.get(vote);
      }
    }
    return new TreeEnsemble.Tree(nodes, depths[size - 1], targets, values);
  }

  private boolean isLeaf(int place) {
    return modes.get(place).equals("LEAF");
  }

  private int[] targetsOf(int leaf) {
    return votes.getOrDefault(leaf, List.of()).stream()
        .mapToInt(vote -> targetIds.get(vote).intValue())
        .toArray();
  }

  /** Adds the children to the {@code order}, first the one for lesser values. */
  private long split(int place, List<Integer> order) {
    String mode = modes.get(place);
    boolean lessIsTrue = mode.equals("BRANCH_LT") || mode.equals("BRANCH_LEQ");
    boolean equalIsLess = mode.equals("BRANCH_LEQ") || mode.equals("BRANCH_GT");
    require(lessIsTrue || equalIsLess || mode.equals("BRANCH_GTE"));
    long feature = features.get(place);
    require(!thresholds.get(place).isNaN() && feature >= 0 && feature < Integer.MAX_VALUE);
    require(nanIsTrue.get(place) == 0 || nanIsTrue.get(place) == 1);
    TreeEnsemble.Column column =
        new TreeEnsemble.Column((int) feature, (nanIsTrue.get(place) == 1) == lessIsTrue);
    columns.putIfAbsent(column, columns.size());
    require(columns.size() <= 1 << TreeEnsemble.COLUMN_BITS);
    int child = order.size();
    order.add(placeOf(treeIds.get(place), (lessIsTrue ? ifTrue : ifFalse).get(place)));
    order.add(placeOf(treeIds.get(place), (lessIsTrue ? ifFalse : ifTrue).get(place)));
    int limit = TreeEnsemble.keyOf(thresholds.get(place)) - (equalIsLess ? 0 : 1);
    return TreeEnsemble.split(Objects.requireNonNull(columns.get(column)), limit, child);
  }

  private int placeOf(long tree, long node) {
    int place = places.getOrDefault(new NodeId(tree, node), -1);
    require(place >= 0);
    return place;
  }

  private static void requireOneLength(List<?>... lists) {
    require(Stream.of(lists).allMatch(list -> !list.isEmpty() && list.size() == lists[0].size()));
  }

  static void require(boolean holds) {
    if (!holds) {
      throw new IllegalArgumentException("not a plain tree ensemble");
    }
  }
}
