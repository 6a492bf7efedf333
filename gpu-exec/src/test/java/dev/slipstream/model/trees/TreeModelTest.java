package dev.slipstream.model.trees;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import dev.slipstream.model.cpu.CpuEngine;
import dev.slipstream.model.cpu.Scorer;
import dev.slipstream.model.engine.EngineMetrics;
import dev.slipstream.model.engine.InferenceEngine;
import dev.slipstream.model.onnx.ModelText;
import dev.slipstream.model.onnx.OnnxModel;
import dev.slipstream.model.tensor.ElementType;
import dev.slipstream.model.tensor.Shape;
import dev.slipstream.model.tensor.Tensor;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.SplittableRandom;
import java.util.stream.IntStream;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Seeded random ensembles give what ONNX Runtime's own trees give. */
class TreeModelTest {
  private static final int FEATURES = 3;
  private static final int ROWS = 150;

  /** With more, ONNX Runtime walks the trees. */
  private static final int MANY_THREADS = 5;

  private static final List<String> MODES = List.of("LT", "LEQ", "GT", "GTE");
  private static final float[] THRESHOLDS = {-3e38f, -1.5f, -0f, 0f, 1e-45f, 0.5f, 2f};
  private static final float[] VALUES = {
    Float.NaN,
    Float.NEGATIVE_INFINITY,
    -3e38f,
    -1.5f,
    -1e-45f,
    -0f,
    0f,
    1e-45f,
    0.5f,
    0.50000006f,
    2f,
    Float.POSITIVE_INFINITY
  };

  private final Map<String, List<Object>> lists = new LinkedHashMap<>();
  private Random random;

  @TempDir Path folder;

  private void add(String attribute, Object value) {
    lists.computeIfAbsent(attribute, name -> new ArrayList<>()).add(value);
  }

  /** Returns the next free id. Weights are eighths, so that classes tie. */
  private int grow(int tree, int id, String prefix, List<Integer> targets, int leastWeight) {
    boolean isLeaf = id > 60 || random.nextInt(id == 0 ? 9 : 3) == 0;
    add("nodes_treeids", tree);
    add("nodes_nodeids", id);
    add("nodes_modes", isLeaf ? "'LEAF" : "'BRANCH_" + MODES.get(random.nextInt(MODES.size())));
    add("nodes_featureids", random.nextInt(FEATURES));
    add("nodes_values", THRESHOLDS[random.nextInt(THRESHOLDS.length)]);
    add("nodes_missing_value_tracks_true", random.nextInt(2));
    add("nodes_truenodeids", isLeaf ? 0 : id + 1);
    add("nodes_falsenodeids", 0);
    if (!isLeaf) {
      int place = lists.get("nodes_falsenodeids").size() - 1;
      int second = grow(tree, id + 1, prefix, targets, leastWeight);
      lists.get("nodes_falsenodeids").set(place, second);
      return grow(tree, second, prefix, targets, leastWeight);
    }
    for (int target : targets) {
      add(prefix + "treeids", tree);
      add(prefix + "nodeids", id);
      add(prefix + "ids", target);
      add(
          prefix + "weights",
          (lists.containsKey(prefix + "weights") ? random.nextInt(leastWeight, 3) : leastWeight)
              / 8f);
    }
    return id + 1;
  }

  private Path write(String kind, int targets, int leastWeight, String attributes)
      throws IOException {
    lists.clear();
    boolean classifies = kind.equals("Classifier");
    boolean allInEach = random.nextBoolean();
    for (int tree = 0; tree < 2 * targets + 2; tree++) {
      List<Integer> voted =
          allInEach ? IntStream.range(0, targets).boxed().toList() : List.of(tree % targets);
      grow(tree, 0, classifies ? "class_" : "target_", voted, leastWeight);
    }
    if (random.nextBoolean()) {
      IntStream.range(0, targets).forEach(target -> add("base_values", random.nextInt(-2, 3) / 8f));
    }
    StringBuilder all = new StringBuilder(attributes);
    lists.forEach(
        (name, values) -> all.append(" " + name + "=" + values.toString().replace(" ", "")));
    String labels = attributes.contains("strings") ? "STRING" : "INT64";
    return ModelText.write(
        folder,
        "in x FLOAT ?,%d; %s y = ai.onnx.ml.TreeEnsemble%s x %s; %s out y FLOAT"
            .formatted(
                FEATURES,
                classifies ? "label" : "",
                kind,
                all,
                classifies ? "out label " + labels + ";" : ""));
  }

  private static List<Tensor> run(Path file, int threads, Tensor input) throws IOException {
    try (InferenceEngine engine = CpuEngine.open(file, OnnxModel.load(file), threads)) {
      return engine.submit(List.of(input), EngineMetrics.NONE).get();
    }
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      quoteCharacter = '"',
      textBlock =
          """
      Regressor | 1 | -2 | n_targets=1 | true
      Regressor | 3 | -2 | n_targets=3 | true
      Regressor | 1 | -2 | n_targets=1 aggregate_function='MAX | false
      Classifier | 1 | -2 | classlabels_int64s=[7,3] post_transform='LOGISTIC | true
      Classifier | 1 | 0 | classlabels_strings=['no,'sí] | true
      Classifier | 1 | 0 | classlabels_int64s=[7,3] post_transform='LOGISTIC | false
      Classifier | 2 | -2 | classlabels_int64s=[7,3] post_transform='LOGISTIC | false
      Classifier | 3 | -2 | classlabels_int64s=[7,3,5] post_transform='SOFTMAX | true
      Classifier | 3 | -2 | classlabels_strings=['a,'b,'c] | true
      Classifier | 3 | -2 | classlabels_int64s=[7,3,5,1] | false
      """)
  void agreesWithOnnxRuntime(
      String kind, int targets, int leastWeight, String attributes, boolean isOurs)
      throws IOException {
    for (int seed = 0; seed < (isOurs ? 8 : 1); seed++) {
      random = new Random(new SplittableRandom(seed).nextLong());
      Path file = write(kind, targets, leastWeight, attributes);
      assertThat(TreeModel.of(OnnxModel.load(file)).isPresent()).isEqualTo(isOurs);
      if (!isOurs) {
        return;
      }
      Tensor input = Tensor.zeros(ElementType.FLOAT, Shape.of(ROWS, FEATURES));
      ByteBuffer bytes = input.bytes();
      random.ints(ROWS * FEATURES, 0, VALUES.length).forEach(at -> bytes.putFloat(VALUES[at]));
      List<Tensor> ours = run(file, 1, input);
      List<Tensor> theirs = run(file, MANY_THREADS, input);
      int last = ours.size() - 1;
      assertThat(ours).hasToString(theirs.toString());
      assertThat(Scorer.floats(ours.get(last)))
          .as("seed %d", seed)
          .containsExactly(Scorer.floats(theirs.get(last)), within(1e-6f));
      assertThat(ours.get(0).strings()).isEqualTo(theirs.get(0).strings());
      assertThat(ours.get(0).bytes()).isEqualTo(theirs.get(0).bytes());
    }
  }
}
