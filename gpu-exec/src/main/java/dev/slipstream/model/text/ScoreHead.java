package dev.slipstream.model.text;

import dev.slipstream.model.onnx.GraphEditor;
import dev.slipstream.model.tensor.ElementType;
import dev.slipstream.model.tensor.ModelPort;
import dev.slipstream.model.tensor.ModelSignature;
import dev.slipstream.model.tensor.Shape;
import dev.slipstream.model.tensor.Tensor;
import java.io.IOException;
import java.io.Serializable;
import java.nio.FloatBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.function.Function;
import java.util.stream.IntStream;

/**
 * The logits of a classifier, and their activation.
 *
 * @param labels empty for a reranker, which has one score
 */
public record ScoreHead(Activation activation, List<String> labels) implements Head {
  static final String LOGITS = "logits";

  private static final int MAX_LABELS = 1 << 20;

  /**
   * @param library the folder's {@code config_sentence_transformers.json}
   */
  static ScoreHead forReranking(JsonFile config, JsonFile library, ModelSignature signature)
      throws IOException {
    long scores = width(config, signature, 1);
    if (scores != 1) {
      throw new IOException(
          "it gives " + scores + " scores, and rerank_text takes one; use classify_text");
    }
    Optional<Activation> saved = Activation.in(library, "activation_fn");
    if (saved.isEmpty()) {
      saved = Activation.in(config.part("sentence_transformers"), "activation_fn");
    }
    if (saved.isEmpty()) {
      saved = Activation.in(config, "sbert_ce_default_activation_function");
    }
    return new ScoreHead(saved.orElse(Activation.SIGMOID), List.of());
  }

  static ScoreHead forClassifying(JsonFile config, ModelSignature signature) throws IOException {
    long count = width(config, signature, 2);
    JsonFile names = config.part("id2label");
    List<String> labels = new ArrayList<>();
    for (int id = 0; id < count; id++) {
      labels.add(
          config.has("id2label") ? names.part(Integer.toString(id)).asText() : "LABEL_" + id);
    }
    if (labels.contains("") || Set.copyOf(labels).size() < count) {
      throw config.fault(
          "has an id2label without a name of its own for each of " + count + " labels");
    }
    String problem = config.text("problem_type").orElse("");
    if (problem.equals("regression")) {
      return new ScoreHead(Activation.IDENTITY, List.copyOf(labels));
    }
    boolean eachAlone = count == 1 || problem.equals("multi_label_classification");
    return new ScoreHead(eachAlone ? Activation.SIGMOID : Activation.SOFTMAX, List.copyOf(labels));
  }

  static Optional<ModelPort> logitsOf(ModelSignature signature) {
    return signature.outputs().stream()
        .filter(
            port ->
                port.name().equals(LOGITS)
                    && port.type() == ElementType.FLOAT
                    && port.shape().rank() == 2)
        .findFirst();
  }

  private static long width(JsonFile config, ModelSignature signature, int usual)
      throws IOException {
    long declared =
        logitsOf(signature)
            .orElseThrow(
                () ->
                    new IOException(
                        "its ONNX file has no output logits of floats [batch, labels], as a sequence classifier has"))
            .shape()
            .get(1);
    int listed = config.part("id2label").keys().size();
    if (declared == Shape.ANY) {
      return listed > 0 ? listed : usual;
    }
    if (declared < 1 || declared > MAX_LABELS) {
      throw new IOException(
          "it gives " + declared + " scores, and the limit is 1 to " + MAX_LABELS);
    }
    if (listed > 0 && listed != declared) {
      throw config.fault(
          "has " + listed + " labels, and the ONNX file gives " + declared + " scores");
    }
    return declared;
  }

  @Override
  public String input() {
    return LOGITS;
  }

  @Override
  public boolean readsFirstTokenOnly() {
    return false;
  }

  @Override
  public List<ModelPort> outputs() {
    ModelPort score = new ModelPort("score", ElementType.FLOAT, Shape.of(Shape.ANY));
    return labels.isEmpty()
        ? List.of(score)
        : List.of(
            new ModelPort("label", ElementType.STRING, Shape.of(Shape.ANY)),
            score,
            new ModelPort(
                "scores",
                ElementType.FLOAT,
                Shape.of(Shape.ANY, labels.size()),
                List.<Serializable>copyOf(labels)));
  }

  @Override
  public String appendTo(GraphEditor editor, Function<String, byte[]> files) {
    return editor.node("Flatten", List.of(LOGITS));
  }

  @Override
  public List<Tensor> finish(Tensor logits) {
    int width = Math.max(1, labels.size());
    if (logits.shape().get(1) != width) {
      throw new IllegalArgumentException(
          "the model gives " + logits.shape().get(1) + " scores, where " + width + " are expected");
    }
    Tensor all = Tensor.zeros(ElementType.FLOAT, logits.shape());
    Tensor best = Tensor.zeros(ElementType.FLOAT, Shape.of(logits.rows()));
    List<String> chosen = new ArrayList<>();
    FloatBuffer in = logits.bytes().asFloatBuffer();
    FloatBuffer out = all.bytes().asFloatBuffer();
    for (int row = 0; row < logits.rows(); row++) {
      int first = row * width;
      double[] scores =
          activation.apply(IntStream.range(first, first + width).mapToDouble(in::get).toArray());
      int top = 0;
      for (int label = 0; label < width; label++) {
        out.put(first + label, (float) scores[label]);
        // As floats, since the pipeline gives a tie to the first label.
        top = out.get(first + label) > out.get(first + top) ? label : top;
      }
      best.bytes().putFloat(row * Float.BYTES, out.get(first + top));
      chosen.add(labels.isEmpty() ? "" : labels.get(top));
    }
    return labels.isEmpty()
        ? List.of(best)
        : List.of(Tensor.ofStrings(best.shape(), chosen), best, all);
  }

  @Override
  public String toString() {
    return activation.operator() + (labels.isEmpty() ? "" : " over the labels " + labels);
  }
}
