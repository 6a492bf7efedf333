package dev.slipstream.gpu.compiler;

import static dev.slipstream.model.tensor.ElementType.FLOAT;
import static dev.slipstream.model.tensor.ElementType.INT64;

import dev.slipstream.model.onnx.ModelWriter;
import dev.slipstream.model.tensor.ModelPort;
import dev.slipstream.model.tensor.Shape;
import dev.slipstream.model.tensor.Tensor;
import dev.slipstream.model.text.EmbeddingHead;
import dev.slipstream.model.text.EncoderConfig;
import dev.slipstream.model.text.Head;
import dev.slipstream.model.text.Pooling;
import dev.slipstream.model.text.TokenizerConfig;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** An encoder of all-MiniLM-L6-v2's shape, spelled as its export is, with seeded weights. */
public final class BenchmarkEncoder {
  private static final int WORDS = 30_522;
  private static final int POSITIONS = 512;
  private static final int WIDTH = 384;
  private static final int HEADS = 12;
  private static final int INNER_WIDTH = 1536;
  private static final int LAYERS = 6;
  private static final Shape TOKENS = Shape.of(Shape.ANY, Shape.ANY);
  private static final List<ModelPort> INPUTS =
      Stream.of("input_ids", "attention_mask", "token_type_ids")
          .map(name -> new ModelPort(name, INT64, TOKENS))
          .toList();

  private final Random random = new Random(1);
  private final ModelWriter model = new ModelWriter(11);
  private final List<Tensor> parameters = new ArrayList<>();
  private final String hidden;

  public BenchmarkEncoder() {
    List<String> inputs =
        INPUTS.stream().map(port -> model.input(port.name(), INT64, TOKENS)).toList();
    String shape = model.node("Shape", inputs.get(0));
    String length = model.node("Gather", shape, longs(1));
    String x = model.node("Gather", parameter(1, WORDS, WIDTH), inputs.get(0));
    x = model.node("Add", x, model.node("Gather", parameter(1, 2, WIDTH), inputs.get(2)));
    x =
        normalized(
            model.node(
                "Add", x, model.node("Slice", parameter(1, POSITIONS, WIDTH), longs(0), length)));
    String mask = model.node("Unsqueeze", Map.of("axes", List.of(1, 2)), inputs.get(1));
    mask = model.node("Sub", number(1), model.node("Cast", Map.of("to", 1), mask));
    mask = model.node("Mul", mask, number(-Float.MAX_VALUE));
    for (int layer = 0; layer < LAYERS; layer++) {
      x = normalized(model.node("Add", layer(attention(x, mask), WIDTH, WIDTH), x));
      x =
          normalized(
              model.node("Add", layer(gelu(layer(x, WIDTH, INNER_WIDTH)), INNER_WIDTH, WIDTH), x));
    }
    hidden = x;
    model.output(x, FLOAT);
  }

  private String attention(String x, String mask) {
    String scores = model.node("MatMul", heads(x, 0, 2, 1, 3), heads(x, 0, 2, 3, 1));
    scores =
        model.node(
            "Add", model.node("Div", scores, number(Math.sqrt((double) WIDTH / HEADS))), mask);
    String mixed =
        model.node(
            "MatMul", model.node("Softmax", Map.of("axis", 3), scores), heads(x, 0, 2, 1, 3));
    return model.node(
        "Reshape",
        model.node("Transpose", Map.of("perm", List.of(0, 2, 1, 3)), mixed),
        longs(0, 0, WIDTH));
  }

  private String heads(String x, Integer... order) {
    String split = model.node("Reshape", layer(x, WIDTH, WIDTH), longs(0, 0, HEADS, WIDTH / HEADS));
    return model.node("Transpose", Map.of("perm", List.of(order)), split);
  }

  private String layer(String x, int in, int out) {
    return model.node(
        "Add", model.node("MatMul", x, parameter(2 / Math.sqrt(in), in, out)), parameter(0.1, out));
  }

  private String gelu(String x) {
    String gate =
        model.node("Add", model.node("Erf", model.node("Div", x, number(Math.sqrt(2)))), number(1));
    return model.node("Mul", model.node("Mul", x, gate), number(0.5));
  }

  private String normalized(String x) {
    Map<String, ?> last = Map.of("axes", List.of(-1));
    String centered = model.node("Sub", x, model.node("ReduceMean", last, x));
    String variance = model.node("ReduceMean", last, model.node("Pow", centered, number(2)));
    String normal =
        model.node("Div", centered, model.node("Sqrt", model.node("Add", variance, number(1e-12))));
    return model.node(
        "Add", model.node("Mul", normal, parameter(1.5, WIDTH)), parameter(0.1, WIDTH));
  }

  private String number(double value) {
    return model.constant(TestTensors.scalar(value));
  }

  private String longs(long... values) {
    return model.constant(TestTensors.longs(values));
  }

  private String parameter(double size, long... dimensions) {
    Tensor tensor = TestTensors.random(random, size, dimensions);
    parameters.add(tensor);
    return model.constant(tensor);
  }

  /** With mean pooling and normalization, as {@code embed_text} adds them. */
  public EncoderConfig config() {
    Head head =
        new EmbeddingHead(hidden, List.of(Pooling.MEAN), 0, List.of(new EmbeddingHead.Normalize()));
    return new EncoderConfig(
        INPUTS, new TokenizerConfig(1, POSITIONS, "", true, false), 0, 0, true, head);
  }

  public Path writeTo(Path file) throws IOException {
    try (OutputStream out = Files.newOutputStream(file)) {
      config().writeModel(model.bytes(), name -> null, out);
    }
    return file;
  }

  /** In the order of their first use. A layer's matrix is [in, out]. */
  public List<Tensor> parameters() {
    return List.copyOf(parameters);
  }

  /** Ids, mask and types. Every other text is two tokens short. */
  public List<Tensor> randomTexts(int texts, int length) {
    Shape shape = Shape.of(texts, length);
    double[] mask =
        IntStream.range(0, texts * length)
            .mapToDouble(i -> i / length % 2 == 1 && i % length >= length - 2 ? 0 : 1)
            .toArray();
    return List.of(
        TestTensors.of(INT64, shape, random.doubles(mask.length, 0, WORDS).toArray()),
        TestTensors.of(INT64, shape, mask),
        Tensor.zeros(INT64, shape));
  }
}
