package dev.slipstream.model.ports;

import dev.slipstream.model.onnx.OnnxGraph;
import dev.slipstream.model.onnx.OnnxModel;
import dev.slipstream.model.onnx.OnnxNode;
import dev.slipstream.model.tensor.ElementType;
import dev.slipstream.model.tensor.ModelPort;
import java.io.Serializable;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Stream;

/**
 * Finds what stands for a missing value in each input, from the operators that the input reaches.
 */
public final class MissingValues {
  /** What an operator makes of a missing value, where that is not one value of its own. */
  private enum Reader {
    /** An encoder that saw none in training, and so takes it for an unknown category. */
    CATEGORIES,
    /** One whose file does not show what its library does with a missing value. */
    WRONG,
    /** Any other. It gets NaN if it reads floats. */
    OTHER
  }

  /** These hand on the elements of their first input. */
  private static final Set<String> MOVERS =
      Set.of(
          "ArrayFeatureExtractor",
          "Cast",
          "Flatten",
          "Gather",
          "Identity",
          "Reshape",
          "Slice",
          "Split",
          "Squeeze",
          "Unsqueeze");

  /**
   * How converters spell Python's two. As a category, scikit-learn lists it last. The file does not
   * tell it from a real string of that spelling in that place.
   */
  private static final Set<String> NULL_CATEGORIES = Set.of("None", "nan");

  private static final long UNKNOWN_NUMBER = Integer.MIN_VALUE;

  private static final String UNKNOWN_CATEGORY = "\uFFFFnull";

  /** Two values that differ are as bad as more. */
  private static final int MOST_READINGS = Reader.values().length + 2;

  private final Map<String, Set<Serializable>> readings = new HashMap<>();
  private final Map<String, OnnxNode> producers;

  private final boolean isOfScikitLearn;

  private MissingValues(OnnxModel model) {
    producers = model.graph().producers();
    isOfScikitLearn = model.producer().equals("skl2onnx");
  }

  /** A Double, Long or String by input. An input has none if its readers have none, or disagree. */
  public static Map<String, Serializable> of(OnnxModel model) {
    OnnxGraph graph = model.graph();
    MissingValues finder = new MissingValues(model);
    for (int index = graph.nodes().size() - 1; index >= 0; index--) {
      finder.visit(graph.nodes().get(index));
    }
    Map<String, Serializable> values = new HashMap<>();
    model
        .signature()
        .inputs()
        .forEach(
            input -> finder.valueOf(input).ifPresent(value -> values.put(input.name(), value)));
    return Map.copyOf(values);
  }

  private void visit(OnnxNode node) {
    for (int input = 0; input < node.inputs().size(); input++) {
      Set<Serializable> known =
          readings.computeIfAbsent(node.inputs().get(input), name -> new HashSet<>());
      readingsBy(node, input).takeWhile(any -> known.size() < MOST_READINGS).forEach(known::add);
    }
  }

  private Stream<Serializable> readingsBy(OnnxNode node, int input) {
    if (node.operator().equals("Concat") || (input == 0 && MOVERS.contains(node.operator()))) {
      return readingsAfter(node);
    }
    return switch (node.operator()) {
      case "Shape" -> Stream.empty();
      case "Imputer" ->
          node.has("imputed_value_int64s")
              ? Stream.of(node.integer("replaced_value_int64", 0))
              : Stream.of((double) node.real("replaced_value_float", 0));
      case "OneHotEncoder" -> amongCategories(node.strings("cats_strings"));
      case "LabelEncoder" -> {
        if (flagsOneString(node)) {
          yield Stream.of(node.strings("keys_strings").get(0));
        }
        yield ranksNan(node) || hasNanKey(node)
            ? Stream.of(Reader.WRONG)
            : amongCategories(node.strings("keys_strings"));
      }
      case "Where" -> imputesStrings(node) ? Stream.empty() : passingOn(node);
      case "TreeEnsembleClassifier", "TreeEnsembleRegressor" ->
          Stream.of(hasLostItsSides(node) ? Reader.WRONG : Reader.OTHER);
      default -> passingOn(node);
    };
  }

  private Stream<Serializable> readingsAfter(OnnxNode node) {
    return node.outputs().stream()
        .flatMap(output -> List.copyOf(readings.getOrDefault(output, Set.of())).stream());
  }

  /** A NaN passes through arithmetic. */
  private Stream<Serializable> passingOn(OnnxNode node) {
    return Stream.of(
        readingsAfter(node).anyMatch(Reader.WRONG::equals) ? Reader.WRONG : Reader.OTHER);
  }

  /** skl2onnx sends NaN to the right in every split, except in histogram-based boosting. */
  private boolean hasLostItsSides(OnnxNode trees) {
    return isOfScikitLearn
        && !trees.integers("nodes_missing_value_tracks_true").contains(1L)
        && !trees.strings("nodes_modes").contains("BRANCH_LT");
  }

  /** An OrdinalEncoder keeps NaN, and skl2onnx gives it the next number. */
  private static boolean ranksNan(OnnxNode encoder) {
    int place = encoder.strings("keys_strings").indexOf("nan");
    return place >= 0
        && (encoder.integers("values_int64s").indexOf((long) place) == place
            || encoder.floats("values_floats").indexOf((float) place) == place);
  }

  /**
   * Before opset 4, ONNX Runtime never finds such a key. Nor does {@code contains} of protobuf's
   * lists.
   */
  private static boolean hasNanKey(OnnxNode encoder) {
    return encoder.floats("keys_floats").stream().anyMatch(key -> key.isNaN());
  }

  /** An imputer of strings is written as Where(Cast(LabelEncoder(x)), its value, x). */
  private boolean imputesStrings(OnnxNode where) {
    return firstSource(where)
        .flatMap(this::firstSource)
        .filter(MissingValues::flagsOneString)
        .isPresent();
  }

  private Optional<OnnxNode> firstSource(OnnxNode node) {
    return node.inputs().stream().findFirst().map(producers::get);
  }

  private static boolean flagsOneString(OnnxNode node) {
    return node.strings("keys_strings").size() == 1
        && node.integers("values_int64s").equals(List.of(1L));
  }

  /**
   * Elsewhere than last, a null's spelling may be a real string, or have had rare categories moved
   * behind it.
   */
  private static Stream<Serializable> amongCategories(List<String> categories) {
    List<String> spelt = categories.stream().filter(NULL_CATEGORIES::contains).toList();
    if (spelt.isEmpty()) {
      return Stream.of(Reader.CATEGORIES);
    }
    String last = categories.get(categories.size() - 1);
    return Stream.of(spelt.equals(List.of(last)) ? last : Reader.WRONG);
  }

  private Optional<Serializable> valueOf(ModelPort input) {
    Set<Serializable> found = new HashSet<>(readings.getOrDefault(input.name(), Set.of()));
    boolean isReal = input.type().isReal();
    boolean isText = input.type() == ElementType.STRING;
    if (isReal && (found.remove(Reader.OTHER) || found.isEmpty())) {
      found.add(Double.NaN);
    }
    boolean isEncoded = found.remove(Reader.CATEGORIES);
    if (isEncoded && isReal) {
      // Not NaN: it is cast to an integer first, which gives 0 on some processors.
      found.add((double) UNKNOWN_NUMBER);
    } else if (isEncoded && found.isEmpty()) {
      found.add(isText ? UNKNOWN_CATEGORY : UNKNOWN_NUMBER);
    }
    Class<?> kind = isReal ? Double.class : isText ? String.class : Long.class;
    return found.stream().findFirst().filter(value -> found.size() == 1 && kind.isInstance(value));
  }
}
