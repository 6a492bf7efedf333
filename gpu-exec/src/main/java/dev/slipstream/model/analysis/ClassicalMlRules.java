package dev.slipstream.model.analysis;

import dev.slipstream.model.onnx.OnnxNode;
import java.util.List;
import java.util.stream.IntStream;

/** The operators that scikit-learn and the libraries of boosted trees export to. */
final class ClassicalMlRules {
  private static final String ML = OnnxNode.ML_DOMAIN + ".";

  private ClassicalMlRules() {}

  static void addTo(ShapeRuleTable rules) {
    rules.one(named("Binarizer CategoryMapper LabelEncoder"), call -> call.data(0).mapped());
    rules.one(
        named("Imputer Normalizer Scaler"),
        call -> table(call).reshaped(call.data(0).dimensions(), call.rows()));
    rules.one(named("ZipMap"), ClassicalMlRules::table);
    rules.one(named("LinearRegressor"), call -> regress(call, call.integer("targets", 1)));
    rules.one(named("SVMRegressor"), call -> regress(call, 1));
    rules.one(
        named("TreeEnsemble TreeEnsembleRegressor"),
        call -> regress(call, call.integer("n_targets", 1)));
    rules.many(
        named("LinearClassifier TreeEnsembleClassifier"), call -> classify(call, classes(call)));
    rules.many(named("SVMClassifier"), ClassicalMlRules::classifyBySupportVectors);
    rules.one(named("OneHotEncoder"), ClassicalMlRules::oneHot);
    rules.one(named("ArrayFeatureExtractor"), ClassicalMlRules::extract);
    rules.one(named("FeatureVectorizer"), ClassicalMlRules::vectorize);
    rules.one("com.microsoft.CDist", call -> table(call).resized(1, call.weights(1).size(0)));
  }

  private static String named(String operators) {
    return ML + operators.replace(" ", " " + ML);
  }

  /** These operators take a vector for the features of one row. */
  private static TensorInfo table(NodeContext call) {
    if (call.data(0).rank() == 1 && !call.data(0).hasRows()) {
      return call.data(0).inserted(0, 1);
    }
    if (call.data(0).rank() != 2) {
      throw new AnalysisException("takes the batch for one row");
    }
    return call.data(0).withinRowFrom(1).mapped();
  }

  private static TensorInfo regress(NodeContext call, long targets) {
    return table(call).resized(1, targets);
  }

  private static List<TensorInfo> classify(NodeContext call, long scores) {
    return List.of(table(call).spliced(1, 1, List.of()), regress(call, scores));
  }

  /** Without probabilities, there is a score for each pair of classes. */
  private static List<TensorInfo> classifyBySupportVectors(NodeContext call) {
    long classes = classes(call);
    boolean pairs =
        classes > 2
            && call.node().floats("prob_a").isEmpty()
            && !call.node().integers("vectors_per_class").isEmpty();
    return classify(call, pairs ? classes * (classes - 1) / 2 : classes);
  }

  private static long classes(NodeContext call) {
    OnnxNode node = call.node();
    return (long) node.strings("classlabels_strings").size()
        + node.integers("classlabels_ints").size()
        + node.integers("classlabels_int64s").size();
  }

  private static TensorInfo oneHot(NodeContext call) {
    long categories =
        Math.max(
            call.node().strings("cats_strings").size(), call.node().integers("cats_int64s").size());
    return call.data(0).spliced(call.data(0).rank(), 0, List.of(categories));
  }

  private static TensorInfo extract(NodeContext call) {
    TensorInfo table = call.data(0);
    TensorInfo indexes = call.data(1).reshaped(List.of(call.data(1).elements()), call.rows());
    return SelectionRules.gather(
        table.rank() == 1 ? table.spliced(0, 0, List.of(1L)) : table, -1, indexes);
  }

  private static TensorInfo vectorize(NodeContext call) {
    long width = call.node().integers("inputdimensions").stream().reduce(0L, Math::addExact);
    return AxisAlignment.broadcast(
        IntStream.range(0, call.node().inputs().size())
            .mapToObj(call::data)
            .map(part -> part.spliced(1, part.rank() - 1, List.of(width)))
            .toList());
  }
}
