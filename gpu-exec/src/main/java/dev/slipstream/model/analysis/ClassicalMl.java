package dev.slipstream.model.analysis;

import dev.slipstream.model.onnx.Node;
import java.util.List;
import java.util.stream.IntStream;

/** The operators that scikit-learn and the libraries of boosted trees export to. */
final class ClassicalMl {
  private static final String ML = Node.ML_DOMAIN + ".";

  private ClassicalMl() {}

  static void addTo(RuleTable rules) {
    rules.one(named("Binarizer CategoryMapper LabelEncoder"), call -> call.data(0).mapped());
    rules.one(
        named("Imputer Normalizer Scaler"),
        call -> table(call).reshaped(call.data(0).dimensions(), call.rows()));
    rules.one(named("ZipMap"), ClassicalMl::table);
    rules.one(named("LinearRegressor"), call -> regress(call, call.integer("targets", 1)));
    rules.one(named("SVMRegressor"), call -> regress(call, 1));
    rules.one(
        named("TreeEnsemble TreeEnsembleRegressor"),
        call -> regress(call, call.integer("n_targets", 1)));
    rules.many(
        named("LinearClassifier TreeEnsembleClassifier"), call -> classify(call, classes(call)));
    rules.many(named("SVMClassifier"), ClassicalMl::classifyBySupportVectors);
    rules.one(named("OneHotEncoder"), ClassicalMl::oneHot);
    rules.one(named("ArrayFeatureExtractor"), ClassicalMl::extract);
    rules.one(named("FeatureVectorizer"), ClassicalMl::vectorize);
    rules.one("com.microsoft.CDist", call -> table(call).resized(1, call.weights(1).size(0)));
  }

  private static String named(String operators) {
    return ML + operators.replace(" ", " " + ML);
  }

  /** These operators take a vector for the features of one row. */
  private static Value table(Call call) {
    if (call.data(0).rank() == 1 && !call.data(0).hasRows()) {
      return call.data(0).inserted(0, 1);
    }
    if (call.data(0).rank() != 2) {
      throw new NoProof("takes the batch for one row");
    }
    return call.data(0).withinRowFrom(1).mapped();
  }

  private static Value regress(Call call, long targets) {
    return table(call).resized(1, targets);
  }

  private static List<Value> classify(Call call, long scores) {
    return List.of(table(call).spliced(1, 1, List.of()), regress(call, scores));
  }

  /** Without probabilities, there is a score for each pair of classes. */
  private static List<Value> classifyBySupportVectors(Call call) {
    long classes = classes(call);
    boolean pairs =
        classes > 2
            && call.node().floats("prob_a").isEmpty()
            && !call.node().integers("vectors_per_class").isEmpty();
    return classify(call, pairs ? classes * (classes - 1) / 2 : classes);
  }

  private static long classes(Call call) {
    Node node = call.node();
    return (long) node.strings("classlabels_strings").size()
        + node.integers("classlabels_ints").size()
        + node.integers("classlabels_int64s").size();
  }

  private static Value oneHot(Call call) {
    long categories =
        Math.max(
            call.node().strings("cats_strings").size(), call.node().integers("cats_int64s").size());
    return call.data(0).spliced(call.data(0).rank(), 0, List.of(categories));
  }

  private static Value extract(Call call) {
    Value table = call.data(0);
    Value indexes = call.data(1).reshaped(List.of(call.data(1).elements()), call.rows());
    return Selections.gather(
        table.rank() == 1 ? table.spliced(0, 0, List.of(1L)) : table, -1, indexes);
  }

  private static Value vectorize(Call call) {
    long width = call.node().integers("inputdimensions").stream().reduce(0L, Math::addExact);
    return Combination.broadcast(
        IntStream.range(0, call.node().inputs().size())
            .mapToObj(call::data)
            .map(part -> part.spliced(1, part.rank() - 1, List.of(width)))
            .toList());
  }
}
