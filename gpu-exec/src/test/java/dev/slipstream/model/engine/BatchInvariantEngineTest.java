package dev.slipstream.model.engine;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;
import static org.assertj.core.api.Assertions.within;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import dev.slipstream.model.cpu.Scorer;
import dev.slipstream.model.engine.EngineMetrics.CpuReason;
import dev.slipstream.model.onnx.ModelText;
import dev.slipstream.model.tensor.ElementType;
import dev.slipstream.model.tensor.ModelPort;
import dev.slipstream.model.tensor.ModelSignature;
import dev.slipstream.model.tensor.Shape;
import dev.slipstream.model.tensor.Tensor;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CancellationException;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class BatchInvariantEngineTest {
  @TempDir Path folder;

  private Scorer scorer(String text) throws IOException {
    return new Scorer(ModelText.write(folder, text));
  }

  @ParameterizedTest
  @CsvSource({
    "linear-regression, 1, 0",
    "logistic-regression, 1, 0",
    "sklearn-mlp, 1, 0",
    "k-means, 1, 0",
    "pca, 1, 0",
    "forest, 1, 0",
    "boosted-trees, 1, 0",
    "one-hot-pipeline, 1, 0",
    "torch-mlp, 1, 0",
    "torch-mlp-traced, 1, 0",
    "cosine-top-k, 1, 0",
    "cnn, 1, 0",
    "transformer, 1, 0",
    "transformer-traced, 1, 0",
    "nearest-neighbors, 1, 0",
    "fixed-batch, 10, 3",
    "mixes-rows, 37, 0",
    "quantized, 37, 0"
  })
  void givesAnExportsOwnAnswersInAsFewBatchesAsAreSafe(String name, int batches, int padding)
      throws IOException {
    List<JsonNode> cases =
        new ObjectMapper()
            .readerFor(JsonNode.class)
            .<JsonNode>readValues(Scorer.EXPORTS.resolve(name).resolve("cases.json").toFile())
            .readAll();
    try (Scorer scorer = Scorer.ofExport(name)) {
      ModelSignature signature = scorer.model.signature();
      List<Tensor> outputs =
          scorer.score(
              signature.inputs().stream()
                  .map(port -> column(cases, "inputs", port))
                  .toArray(Tensor[]::new));
      for (int i = 0; i < outputs.size(); i++) {
        Tensor expected = column(cases, "outputs", signature.outputs().get(i));
        assertThat(outputs.get(i)).hasToString(expected.toString());
        assertThat(outputs.get(i).strings()).isEqualTo(expected.strings());
        if (expected.type() == ElementType.FLOAT) {
          assertThat(Scorer.floats(outputs.get(i)))
              .containsExactly(Scorer.floats(expected), within(1e-5f));
        } else {
          assertThat(outputs.get(i).bytes()).isEqualTo(expected.bytes());
        }
      }
      assertThat(scorer.count(EngineMetrics.Stat.CPU_ROWS)).isEqualTo(cases.size());
      assertThat(scorer.count(EngineMetrics.Stat.BATCHES)).isEqualTo(batches);
      assertThat(scorer.count(EngineMetrics.Stat.PADDING_ROWS)).isEqualTo(padding);
    }
  }

  private static Tensor column(List<JsonNode> cases, String side, ModelPort port) {
    List<JsonNode> elements = new ArrayList<>();
    for (JsonNode row : cases) {
      JsonNode value = row.get(side).get(port.name());
      (value.isContainerNode() ? value : List.of(value)).forEach(elements::add);
    }
    Shape shape = port.shape().withRows(cases.size());
    if (port.type() == ElementType.STRING) {
      return Tensor.ofStrings(shape, elements.stream().map(JsonNode::asText).toList());
    }
    Tensor tensor = Tensor.zeros(port.type(), shape);
    ByteBuffer bytes = tensor.bytes();
    for (JsonNode element : elements) {
      if (port.type() == ElementType.FLOAT) {
        bytes.putFloat(element.isNull() ? Float.NaN : element.floatValue());
      } else {
        bytes.putLong(element.longValue());
      }
    }
    return tensor;
  }

  @Test
  void repeatsTheRowForAFixedBatchThatMixesRows() throws IOException {
    try (Scorer scorer =
        scorer(
            "in x FLOAT 3,2; a = ints 0; s = ReduceMax x a; y = Add x s; out y FLOAT; out s FLOAT")) {
      Tensor input = scorer.randomInput(4);
      List<Tensor> outputs = scorer.score(input);
      for (int i = 0; i < 8; i++) {
        assertThat(Scorer.floats(outputs.get(0))[i]).isEqualTo(2 * Scorer.floats(input)[i]);
      }
      assertThat(outputs.get(1).bytes()).isEqualTo(input.bytes());
      assertThat(scorer.count(EngineMetrics.Stat.CPU_ROWS)).isEqualTo(4);
      assertThat(scorer.count(EngineMetrics.Stat.PADDING_ROWS)).isEqualTo(8);
    }
  }

  @Test
  void takesAScalarOutputAsOneRowsAnswer() throws IOException {
    try (Scorer scorer = scorer("in x FLOAT ?,1; y = ReduceSum x keepdims=0; out y FLOAT")) {
      Tensor input = scorer.randomInput(3);
      assertThat(scorer.score(input).get(0).bytes()).isEqualTo(input.bytes());
    }
  }

  @Test
  void padsALoneRowThatSqueezeWouldDrop() throws IOException {
    try (Scorer scorer = scorer("in x FLOAT ?,1,3; y = Squeeze x; out y FLOAT")) {
      assertThat(scorer.score(scorer.randomInput(1)).get(0).shape()).isEqualTo(Shape.of(1, 3));
      assertThat(scorer.count(EngineMetrics.Stat.PADDING_ROWS)).isEqualTo(1);
    }
  }

  @Test
  void refusesAnOutputWhoseFirstDimensionIsNotTheBatch() throws IOException {
    try (Scorer scorer = scorer("in x FLOAT ?,3; y = Transpose x; out y FLOAT")) {
      assertThatThrownBy(() -> scorer.score(scorer.randomInput(3)))
          .hasMessageContainingAll("'y'", "[3, 1]", "must be the batch");
    }
  }

  @Test
  void refusesRowsOfDifferentShapes() throws IOException {
    try (Scorer scorer =
        scorer(
            "in x FLOAT ?,9; r = Relu x; n = NonZero r; a = ints 0; y = Unsqueeze n a; out y INT64")) {
      assertThatThrownBy(() -> scorer.score(scorer.randomInput(9)))
          .hasMessageContainingAll("'y'", "for another");
    }
  }

  @Test
  void refusesInputsWithDifferentFixedBatches() throws IOException {
    Path file =
        ModelText.write(folder, "in a FLOAT 2,3; in b FLOAT 3,1; y = MatMul a b; out y FLOAT");
    assertThatThrownBy(() -> new Scorer(file)).hasMessageContainingAll("'b'", "[3, 1]", "is 2");
  }

  @Test
  void stopsBetweenRowsWhenInterrupted() throws IOException {
    try (Scorer scorer = Scorer.ofExport("mixes-rows")) {
      Thread.currentThread().interrupt();
      Throwable thrown = catchThrowable(() -> scorer.score(scorer.randomInput(3)));
      assertThat(Thread.interrupted()).isTrue();
      assertThat(thrown).isInstanceOf(CancellationException.class);
    }
  }

  @Test
  void leavesPaddingOutOfTheReasonsForTheCpu() {
    List<Long> reported = new ArrayList<>();
    List<String> reasons = new ArrayList<>();
    EngineMetrics padded =
        new PaddedBatchMetrics(
            new EngineMetrics() {
              @Override
              public void add(Stat stat, long amount) {}

              @Override
              public void ranOnCpu(CpuReason reason, long rows) {
                reported.add(rows);
              }

              @Override
              public void leftGpu(String why) {
                reasons.add(why);
              }
            },
            3);
    padded.ranOnCpu(EngineMetrics.CpuReason.NO_GPU, 2);
    padded.ranOnCpu(EngineMetrics.CpuReason.NO_GPU, 2);
    padded.leftGpu("no driver");
    assertThat(reported).containsExactly(2L, 1L);
    assertThat(reasons).containsExactly("no driver");
  }

  @Test
  void batchesCountsOfWordsButNotPaddedTokens() throws IOException {
    String tokens =
        "in x STRING ?; t = com.microsoft.Tokenizer x mark=0 mincharnum=1 pad_value='# tokenexp='\\w+;";
    String counts =
        "y = TfIdfVectorizer t mode='TF min_gram_length=1 max_gram_length=1 max_skip_count=0"
            + " ngram_counts=[0] ngram_indexes=[0,1] pool_strings=['a,'%s]; out y FLOAT";
    Tensor texts = Tensor.ofStrings(Shape.of(2), List.of("a b a", "a"));
    try (Scorer words = scorer(tokens + counts.formatted("b"));
        Scorer pads = scorer(tokens + counts.formatted("#"));
        Scorer bare = scorer(tokens + "out t STRING")) {
      assertThat(Scorer.floats(words.score(texts).get(0))).containsExactly(2, 1, 1, 0);
      assertThat(words.count(EngineMetrics.Stat.BATCHES)).isEqualTo(1);
      assertThat(Scorer.floats(pads.score(texts).get(0))).containsExactly(2, 0, 1, 0);
      assertThatThrownBy(() -> bare.score(texts)).hasMessageContaining("for another");
    }
  }
}
