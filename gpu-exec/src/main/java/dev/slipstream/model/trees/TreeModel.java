package dev.slipstream.model.trees;

import static dev.slipstream.model.trees.TreeEnsembleReader.require;

import dev.slipstream.model.engine.EngineMetrics;
import dev.slipstream.model.engine.InferenceEngine;
import dev.slipstream.model.onnx.GraphEditor;
import dev.slipstream.model.onnx.OnnxDataTypes;
import dev.slipstream.model.onnx.OnnxGraph;
import dev.slipstream.model.onnx.OnnxModel;
import dev.slipstream.model.onnx.OnnxNode;
import dev.slipstream.model.onnx.ValueInfo;
import dev.slipstream.model.onnx.proto.TensorProto;
import dev.slipstream.model.tensor.ElementType;
import dev.slipstream.model.tensor.Shape;
import dev.slipstream.model.tensor.Tensor;
import java.io.IOException;
import java.nio.FloatBuffer;
import java.util.List;
import java.util.Optional;
import java.util.Set;

/**
 * A model whose one input goes straight to a tree ensemble. The trees are walked here, and ONNX
 * Runtime runs the rest of the model on their scores.
 */
public final class TreeModel {
  private static final int LEAST_OPSET = 9;
  private static final String CLASSIFIER = OnnxNode.ML_DOMAIN + ".TreeEnsembleClassifier";
  private static final String REGRESSOR = OnnxNode.ML_DOMAIN + ".TreeEnsembleRegressor";

  /** How the scores follow from the sums. A classifier of two classes has just one sum. */
  private enum ScoreRule {
    SUMS,
    LOGIT_OF_SECOND,
    PROBABILITY_OF_SECOND
  }

  private final OnnxNode node;
  private final TreeEnsemble trees;
  private final ScoreRule scores;
  private final String transform;

  private TreeModel(OnnxNode node) {
    this.node = node;
    transform = node.string("post_transform", "NONE");
    boolean classifies = node.qualifiedOperator().equals(CLASSIFIER);
    require(node.inputs().size() == 1 && node.outputs().size() == (classifies ? 2 : 1));
    require(node.attributes().keySet().stream().noneMatch(name -> name.endsWith("_as_tensor")));
    TreeEnsembleReader reader = new TreeEnsembleReader(node, classifies ? "class_" : "target_");
    long targets = node.integer("n_targets", 0);
    if (!classifies) {
      require(transform.equals("NONE") && node.string("aggregate_function", "SUM").equals("SUM"));
      scores = ScoreRule.SUMS;
    } else if (classes() == 2) {
      // ONNX Runtime tells the two apart by the weights' signs, whatever the transform says.
      require(transform.equals(reader.hasNegativeWeight() ? "LOGISTIC" : "NONE"));
      scores =
          reader.hasNegativeWeight() ? ScoreRule.LOGIT_OF_SECOND : ScoreRule.PROBABILITY_OF_SECOND;
      targets = 1;
    } else {
      require(classes() > 2 && (transform.equals("NONE") || transform.equals("SOFTMAX")));
      scores = ScoreRule.SUMS;
      targets = classes();
    }
    trees = reader.read(targets, node.floats("base_values"));
  }

  /** Empty for any other model, and for trees of a kind that is left to ONNX Runtime. */
  public static Optional<TreeModel> of(OnnxModel model) {
    OnnxGraph graph = model.graph();
    if (graph.inputs().size() != 1
        || graph.inputs().get(0).dataType() != OnnxDataTypes.code(ElementType.FLOAT)) {
      return Optional.empty();
    }
    ValueInfo input = graph.inputs().get(0);
    // A subgraph could read the input too.
    List<OnnxNode> readers =
        graph.nodes().stream()
            .filter(node -> node.inputs().contains(input.name()) || !node.subgraphs().isEmpty())
            .toList();
    if (readers.size() != 1
        || !Set.of(CLASSIFIER, REGRESSOR).contains(readers.get(0).qualifiedOperator())
        || !readers.get(0).inputs().contains(input.name())
        || input.shape().filter(shape -> shape.rank() == 2).isEmpty()
        || graph.outputs().stream().anyMatch(output -> output.name().equals(input.name()))) {
      return Optional.empty();
    }
    try {
      return Optional.of(new TreeModel(readers.get(0)));
    } catch (IllegalArgumentException e) {
      // ONNX Runtime runs it, or says what is wrong with it.
      return Optional.empty();
    }
  }

  private int classes() {
    int named = node.strings("classlabels_strings").size();
    int numbered = node.integers("classlabels_int64s").size();
    require(named == 0 || numbered == 0);
    return named + numbered;
  }

  /** The model in {@code bytes} without its trees. Its input is their scores. */
  public byte[] remainder(byte[] bytes) throws IOException {
    GraphEditor editor = new GraphEditor(bytes, "trees");
    editor.raiseOpsetTo(LEAST_OPSET);
    String input = node.inputs().get(0);
    editor.graph().clearValueInfo().getInputBuilderList().stream()
        .filter(port -> port.getName().equals(input))
        .forEach(
            port ->
                port.setType(
                    OnnxDataTypes.tensorOf(ElementType.FLOAT, Shape.of(Shape.ANY, width()))));
    editor.replaceNodes(
        each -> each.getInputList().contains(input),
        each -> {
          if (node.outputs().size() == 2) {
            String best =
                editor.node(
                    "ArgMax",
                    List.of(input),
                    OnnxDataTypes.integerAttribute("axis", 1),
                    OnnxDataTypes.integerAttribute("keepdims", 0));
            editor.nodeTo(
                node.outputs().get(0), "Gather", List.of(editor.constant(labels()), best));
          }
          // The softmax of 0 and a logit is the logistic function, and exact near 0 too.
          String last = node.outputs().get(node.outputs().size() - 1);
          editor.nodeTo(last, transform.equals("NONE") ? "Identity" : "Softmax", List.of(input));
        });
    return editor.build().toByteArray();
  }

  private TensorProto.Builder labels() {
    List<String> names = node.strings("classlabels_strings");
    return OnnxDataTypes.tensor(names.isEmpty() ? ElementType.INT64 : ElementType.STRING)
        .addDims(classes())
        .addAllStringData(names)
        .addAllInt64Data(node.integers("classlabels_int64s"));
  }

  private int width() {
    return scores == ScoreRule.SUMS ? trees.targets() : 2;
  }

  private Tensor score(Tensor features) {
    float[] sums = trees.sums(features);
    Tensor result = Tensor.zeros(ElementType.FLOAT, Shape.of(features.rows(), width()));
    FloatBuffer out = result.bytes().asFloatBuffer();
    for (float sum : sums) {
      if (scores != ScoreRule.SUMS) {
        out.put(scores == ScoreRule.LOGIT_OF_SECOND ? 0 : 1 - sum);
      }
      out.put(sum);
    }
    return result;
  }

  /** The whole model, from an engine of its {@link #remainder}. Closing the result closes that. */
  public InferenceEngine before(InferenceEngine remainder) {
    return new InferenceEngine() {
      @Override
      public Pending submit(List<Tensor> inputs, EngineMetrics metrics) {
        long start = System.nanoTime();
        List<Tensor> scored = inputs.stream().map(TreeModel.this::score).toList();
        metrics.add(EngineMetrics.Stat.COMPUTE_NANOS, System.nanoTime() - start);
        return remainder.submit(scored, metrics);
      }

      @Override
      public void close() {
        remainder.close();
      }
    };
  }
}
