package dev.slipstream.model.onnx;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.slipstream.gpu.compiler.OnnxProgram;
import dev.slipstream.gpu.plan.UnsupportedModelException;
import dev.slipstream.model.analysis.BatchAxisAnalysis;
import dev.slipstream.model.analysis.RowIndependence;
import dev.slipstream.model.cpu.CpuEngine;
import dev.slipstream.model.onnx.ModelTrial.Reached;
import dev.slipstream.model.tensor.Shape;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.function.IntFunction;
import java.util.function.IntUnaryOperator;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Small files that ask for much. */
@Timeout(value = 5, unit = TimeUnit.MINUTES, threadMode = Timeout.ThreadMode.SEPARATE_THREAD)
class ModelLimitsTest {
  @TempDir Path folder;

  private static Proto model(Proto graph) {
    return new Proto().add(7, graph).add(8, new Proto().add(2, 20));
  }

  private static Proto many(int field, int count) {
    return new Proto().add(field, Collections.nCopies(count, new byte[0]));
  }

  private void assertRefused(Proto model, String what) throws IOException {
    Path file = Files.write(folder.resolve("model.onnx"), model.bytes());
    assertThatThrownBy(() -> OnnxModel.load(file))
        .isInstanceOf(ModelException.class)
        .hasMessageContaining(what);
  }

  @Test
  void countsAreTakenUpToTheirLimitsAndRefusedPastThem() throws IOException {
    assertThat(OnnxModel.parse(model(many(1, 100_000)).bytes()).nodeCount()).isEqualTo(100_000);
    assertRefused(model(many(1, 100_001)), "100000 nodes");
    assertRefused(model(many(11, 10_001)), "10000 inputs or outputs");
    assertRefused(model(many(12, 10_001)), "10000 inputs or outputs");
    assertRefused(model(new Proto().add(1, many(5, 1_000_000))), "1000000 parts");
    Proto tensor = new Proto().add(1, Collections.nCopies(65, 1));
    assertRefused(model(new Proto().add(5, tensor)), "64 dimensions");
    Proto type = new Proto().add(1, new Proto().add(2, many(1, 65)));
    assertRefused(model(new Proto().add(11, new Proto().add(2, type))), "64 dimensions");
  }

  /**
   * Overload {@code i} of one function makes so many calls of the overload that {@code next} names.
   */
  private static Proto functions(int count, int calls, IntUnaryOperator next) {
    IntFunction<Proto> call = i -> new Proto().add(4, "f").add(7, "own").add(8, "o" + i);
    Proto model = model(new Proto().add(1, call.apply(0)));
    for (int i = 0; i < count; i++) {
      List<Proto> body = Collections.nCopies(calls, call.apply(next.applyAsInt(i)));
      model.add(25, new Proto().add(1, "f").add(10, "own").add(13, "o" + i).add(7, body));
    }
    return model;
  }

  @Test
  void functionsCountAsInlined() throws IOException {
    assertThat(OnnxModel.parse(functions(3, 2, i -> i + 1).bytes()).nodeCount()).isEqualTo(15);
    assertRefused(functions(40, 2, i -> i + 1), "100000 nodes");
    assertRefused(functions(101, 1, i -> i + 1), "100 levels of functions");
    assertRefused(functions(2, 1, i -> 1 - i), "100 levels of functions");
  }

  private static Proto external(int count, IntFunction<String> location) {
    Proto graph = new Proto();
    for (int i = 0; i < count; i++) {
      Proto entry = new Proto().add(1, "location").add(2, location.apply(i));
      graph.add(5, new Proto().add(8, "w" + i).add(1, 256).add(2, 1).add(13, entry).add(14, 1));
    }
    return model(graph);
  }

  @Test
  void sideFilesAreFewAndAreNotReadOverAndOver() throws IOException {
    Files.write(folder.resolve("weights"), new byte[1024]);
    assertRefused(external(17, i -> "weights"), "16 times a side file's bytes");
    assertRefused(external(1, i -> "*/_ORT_MEM_ADDR_/*"), "within the model's folder");
    assertThatThrownBy(() -> OnnxModel.parse(external(10_001, i -> "w" + i).bytes()))
        .hasMessageContaining("10000 side files");
  }

  /**
   * In {@code step}, {@code $} is the value before. The first is {@code v0}, the last {@code end}.
   */
  private Path chain(String start, int steps, String step, String finish) throws IOException {
    String middle =
        IntStream.range(0, steps)
            .mapToObj(i -> "v" + (i + 1) + " = " + step.replace("$", "v" + i) + ";")
            .collect(Collectors.joining());
    return ModelText.write(folder, start + middle + "end = Identity v" + steps + ";" + finish);
  }

  @Test
  void aConstantThatDoublesEndsInTheBudgetsError() throws IOException {
    Path file =
        chain(
            "in x FLOAT ?,1; v0 = weights 1;",
            40,
            "Concat $ $ axis=0",
            "y = Add x end; out y FLOAT");

    assertThatThrownBy(() -> OnnxProgram.of(OnnxModel.load(file)))
        .isInstanceOf(UnsupportedModelException.class)
        .hasMessageContaining("out of proportion");
    assertThat(ModelTrial.of(file)).containsExactly(Reached.REFUSED, Reached.READ, Reached.LOADED);
  }

  @Test
  void aRankThatDoublesIsNotFollowed() throws IOException {
    Path file =
        chain("in x FLOAT ?,1; a = ints 0; v0 = Unsqueeze a a;", 40, "Gather $ $", "out x FLOAT");

    RowIndependence independence =
        BatchAxisAnalysis.follow(OnnxModel.load(file).graph(), 20, List.of(Shape.of(Shape.ANY, 1)));

    assertThat(independence.toString()).contains("over 64 dimensions");
    assertThat(ModelTrial.of(file)).containsExactly(Reached.REFUSED, Reached.READ);
  }

  /** Each of these ends the JVM, or hangs, in ONNX Runtime. */
  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      value = {
        "y = Split x axis=1 num_outputs=2147483647 | fewer outputs than num_outputs",
        "d = weights 0; v = floats 0,1; y = OneHot x d v | has no depth",
        "n = Size x; y = ai.onnx.ml.Normalizer n | is given a scalar",
        "e = weights 2,0; a = int 1; y = ReduceMean e a | has a scalar for its axes",
        "e = weights 3,0,3,1; y = Conv e e | has no weights",
        "n = Size x; k = ints 1000000000; s = Reshape n k; y = Reshape x s | more elements than it"
            + " has",
        "y = Reshape x s; s = Reshape n k; n = Size x; k = ints 1000000000 | more elements than it has",
        "k = ints 1000000000; s = Expand k k; y = Reshape x s | over 64 dimensions",
        "k = int -9223372036854775808; y = Trilu x k | has a diagonal out of range"
      })
  void aNodeThatOnnxRuntimeDoesNotSurviveIsRefused(String nodes, String fault) throws IOException {
    Path file = ModelText.write(folder, "in x FLOAT ?,3; " + nodes + "; out y FLOAT");

    assertThatThrownBy(() -> CpuEngine.open(file, OnnxModel.load(file), 1))
        .isInstanceOf(ModelException.class)
        .hasMessageContaining(fault);
  }

  @Test
  void aLongChainOverflowsNoStackAndIsLeftToTheCpu() throws IOException {
    Path file = chain("in v0 FLOAT ?,1;", 10_001, "Tanh $", "out end FLOAT");
    OnnxModel model = OnnxModel.load(file);

    assertThatThrownBy(() -> OnnxProgram.of(model).plan(List.of(Shape.of(1, 1))))
        .isInstanceOf(UnsupportedModelException.class)
        .hasMessageContaining("over 10000 operations");
    assertThat(BatchAxisAnalysis.follow(model.graph(), 20, List.of(Shape.of(Shape.ANY, 1))))
        .isInstanceOf(RowIndependence.Proven.class);
  }

  @Test
  void suchANodeIsFoundBehindASplitOfAnOpenDimension() throws IOException {
    Path file =
        ModelText.write(
            folder,
            "in x FLOAT ?,?; s = ints 3,4; a b = Split x s axis=1; n = Size a;"
                + " y = ai.onnx.ml.Normalizer n; out y FLOAT");

    assertThatThrownBy(() -> CpuEngine.open(file, OnnxModel.load(file), 1))
        .hasMessageContaining("is given a scalar");
  }
}
