package dev.slipstream.model.analysis;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import dev.slipstream.model.cpu.Scorer;
import dev.slipstream.model.engine.EngineMetrics;
import dev.slipstream.model.onnx.ModelText;
import dev.slipstream.model.onnx.OnnxModel;
import dev.slipstream.model.tensor.ModelPort;
import dev.slipstream.model.tensor.Tensor;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Random;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** ONNX Runtime is the judge: what is proved apart must give the same answers in any batch. */
class BatchAxisAnalysisTest {
  private static final int ROWS = 4;
  private static final int GRAPHS = 1500;

  /** Makes r, a column of each row's number. */
  private static final String ROW_NUMBERS =
      "z0 = int 0; z1 = int 1; z2 = Shape x; z3 = Gather z2 z0; z4 = Range z0 z3 z1; z5 = ints 1; r = Unsqueeze z4 z5";

  @TempDir Path folder;

  private static RowIndependence independence(OnnxModel model) {
    return BatchAxisAnalysis.follow(
        model.graph(), 20, model.signature().inputs().stream().map(ModelPort::shape).toList());
  }

  /** Each row is compared with a batch of its own copies, which is of another size if it may be. */
  private static void assertRowsAreApart(Scorer scorer, String text) {
    Tensor input = scorer.randomInput(ROWS);
    boolean fixed = scorer.model.signature().inputs().get(0).shape().get(0) == ROWS;
    Tensor together = scorer.bare.submit(List.of(input), EngineMetrics.NONE).get().get(0);
    assertThat(together.rows()).as(text).isEqualTo(ROWS);
    for (int row = 0; row < ROWS; row++) {
      Tensor copies = Tensor.concat(Collections.nCopies(fixed ? ROWS : 3, input.slice(row, 1)));
      Tensor alone = scorer.bare.submit(List.of(copies), EngineMetrics.NONE).get().get(0);
      assertThat(Scorer.floats(together.slice(row, 1)))
          .as(text)
          .containsExactly(Scorer.floats(alone.slice(0, 1)), within(1e-3f));
    }
  }

  /** The last two nodes fit only if the rules know the size of a row of y, as ONNX Runtime does. */
  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      quoteCharacter = '"',
      textBlock =
          """
          ?,2,7,7 | 48 | w = weights 3,2,3,3; y = Conv x w strides=[2,2] pads=[1,1,1,1]
          ?,2,7,7 | 27 | w = weights 3,2,3,3; y = Conv x w dilations=[2,2]
          ?,2,7 | 12 | w = weights 3,2,2; y = Conv x w strides=[2] auto_pad='SAME_UPPER
          ?,2,3 | 21 | w = weights 2,3,3; y = ConvTranspose x w strides=[2]
          ?,2,7 | 8 | y = MaxPool x kernel_shape=[2] strides=[2] ceil_mode=1
          ?,2,7,3 | 2 | y = GlobalAveragePool x
          ?,2,3,3 | 72 | s = floats 1,1,2,2; y = Resize x _ s
          ?,2,3 | 6 | s = weights 2; y = InstanceNormalization x s s
          ?,5,2 | 3 | t = Transpose x perm=[1,0,2]; w = weights 1,12,2; r = weights 1,12,3; all h = LSTM t w r hidden_size=3; y = Transpose h perm=[1,0,2]
          ?,5 | 8 | p = ints 0,1,0,2; y = Pad x p
          ?,5 | 8 | a = ints 1,2,0,0; s = ints 2,2; m = Reshape a s; b = ints -1; e = ints -9; o = ints 0; f = Slice m b e o b; t = Transpose f; p = Reshape t b; y = Pad x p
          ?,5 | 10 | p = ints 1,2; y = Tile x p
          ?,5 | 2 | a y = Split x axis=1 num_outputs=2
          ?,5 | 3 | s = ints -1; e = ints -9; a = ints 1; d = ints -2; y = Slice x s e a d
          ?,5 | 2 | k = ints 2; v i = TopK x k; y = GatherElements x i axis=1
          ?,5 | 5 | i = ArgMax x axis=1; d = int 5; v = floats 0,1; y = OneHot i d v
          ?,2,3 | 4 | y = Einsum x x equation='bik,bjk->bij
          ?,3 | 1 | w = weights 3; y = MatMul x w
          ?,3 | 2 | s = Shape x end=1; o = ints 1; r = Concat s o axis=0; c = weights 1,2; y = Tile c r
          ?,3 | 6 | y = ai.onnx.ml.FeatureVectorizer x x inputdimensions=[3,3]
          ?,2,3 | 3 | i = ArgMax x axis=1 keepdims=0; o = ints 2; u = Unsqueeze i o; w = weights 2; y = GatherND w u
          ?,2,3 | 3 | a = ints 2; m = ReduceMax x a keepdims=0; i = ArgMax m axis=1; y = GatherND x i batch_dims=1
          ?,3 | 3 | ROWS; k = int 3; m = Mul r k; c = Range z0 k z1; i = Add c m; f = Flatten x axis=2; y = Gather f i
          ?,3 | 1 | ROWS; j = ArgMax x axis=1; i = Concat r j axis=1; y = GatherND x i
          4,3 | 5 | s = ints 4,2; c = weights 1,2; e = Expand c s; y = Concat x e axis=1
          4,2,3 | 6 | s = ints 8,3; r = Reshape x s; m = Softmax r; t = ints 4,6; y = Reshape m t
          """)
  void provesRowsApart(String shape, int width, String nodes) throws IOException {
    String text =
        "in x FLOAT %s; %s; last = ints -1,%d; z = Reshape y last; out z FLOAT"
            .formatted(shape, nodes.replace("ROWS", ROW_NUMBERS), width);
    try (Scorer scorer = new Scorer(ModelText.write(folder, text))) {
      assertThat(independence(scorer.model)).isEqualTo(new RowIndependence.Proven(1));
      assertRowsAreApart(scorer, text);
    }
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      quoteCharacter = '"',
      textBlock =
          """
          ?,4 | Softmax works along the batch | y = Softmax x axis=0
          ?,4 | ReduceMax works along the batch | m = ReduceMax x; y = Div x m
          ?,4 | MatMul combines different rows | t = Transpose x; g = MatMul x t; y = MatMul g x
          ?,4 | Einsum combines different rows | y = Einsum x x equation='ai,bi->ai
          ? | Add combines different rows | a = ints 1; c = Unsqueeze x a; y = Add x c
          ?,4 | Cast computes with the size | s = Shape x end=1; f = Cast s to=1; y = Mul x f
          ?,4 | Sub computes with the size | s = Shape x end=1; o = ints 1; n = Sub s o; y = Identity x
          ?,4 | Slice computes with the size | w = weights 9,4; z = ints 0; s = Shape x end=1; p = Slice w z s; y = Add x p
          ?,4 | Slice works along the batch | s = ints -1; e = ints -999999; a = ints 0; y = Slice x s e a s
          ?,4 | DynamicQuantizeLinear takes its scale | q s z = DynamicQuantizeLinear x; y = DequantizeLinear q s z
          ?,4 | BatchNormalization takes its statistics | w = weights 4; y m v = BatchNormalization x w w w w training_mode=1
          ?,1,4 | Cast reads 'i' | v i = MaxPool x kernel_shape=[2]; y = Cast i to=1
          ? | Normalizer takes the batch for one row | y = ai.onnx.ml.Normalizer x norm='L2
          ?,4 | RandomUniformLike is not an operator | y = RandomUniformLike x
          ?,4 | Relu is not an operator | y = example.Relu x
          ?,4 | output 'y' | s = ints -1; y = Reshape x s
          ?,4 | CumSum has a shape or an index | n = ints 65536; k = Cast n to=6; s = Mul k k; t = Div s k; a = Div t k; y = CumSum x a
          ?,4 | Softmax is not understood | y = Softmax x axis=5
          ?,4 | Cast treats a row by its place | ROWS; y = Cast r to=1
          ?,4 | tells a row's place | ROWS; y = Identity r
          ?,4 | Add treats a row by its place | ROWS; i = Add r z1; y = Gather x i
          ?,4 | Gather treats a row by its place | ROWS; w = weights 9; y = Gather w r
          ?,4 | Gather treats a row by its place | ROWS; y = Gather x r axis=1
          ?,4 | Gather treats a row by its place | ROWS; i = Max r z1; y = Gather x i
          ?,4 | Gather treats a row by its place | ROWS; f = Flatten x axis=2; y = Gather f r
          ?,4 | Gather treats a row by its place | ROWS; k = int 2; c = Range z0 k z1; i = Add r c; y = Gather x i
          ?,4 | Concat treats a row by its place | ROWS; j = ArgMax x axis=1; i = Concat j r axis=1; y = GatherND x i
          ?,4 | Concat treats a row by its place | ROWS; i = Concat r r axis=1; y = GatherND x i
          ?,4 | GatherND treats a row by its place | i = ArgMax x axis=1; y = GatherND x i
          ?,4,4 | Attention works along the batch | t = Transpose x perm=[1,0,2]; y = Attention t t t q_num_heads=1 kv_num_heads=1
          4,4 | Add treats a row by its place | w = weights 4,1; y = Add x w
          4,4 | Reshape spreads the batch | s = ints 2,8; r = Reshape x s; y = Softmax r
          """)
  void saysWhyRowsMayMix(String shape, String reason, String nodes) throws IOException {
    Path file =
        ModelText.write(
            folder,
            "in x FLOAT %s; %s; out y FLOAT".formatted(shape, nodes.replace("ROWS", ROW_NUMBERS)));
    assertThat(independence(OnnxModel.load(file)))
        .isInstanceOfSatisfying(
            RowIndependence.Unproven.class,
            verdict -> assertThat(verdict.reason()).contains(reason));
  }

  /** Every dimension equals the batch size, so a wrong axis is never caught by its size alone. */
  @ParameterizedTest
  @ValueSource(strings = {"?", "4"})
  void neverProvesARandomGraphWrongly(String batch) throws IOException {
    Random random = new Random(1);
    int proved = 0;
    for (int graph = 0; graph < GRAPHS; graph++) {
      StringBuilder text = new StringBuilder("in v0 FLOAT " + batch + ",4,4;");
      int nodes = 1 + random.nextInt(4);
      for (int node = 1; node <= nodes; node++) {
        text.append(randomNode(random, node)).append(';');
      }
      Path file = ModelText.write(folder, text + "out v" + nodes + " FLOAT");
      if (independence(OnnxModel.load(file)) instanceof RowIndependence.Proven) {
        proved++;
        try (Scorer scorer = new Scorer(file)) {
          assertRowsAreApart(scorer, text.toString());
        }
      }
      Files.delete(file);
    }
    assertThat(proved).isBetween(GRAPHS / 10, GRAPHS * 9 / 10);
  }

  /** Makes {@code $} from the previous value P and an earlier one Q, along a random axis A. */
  private static String randomNode(Random random, int index) {
    List<String> order = new ArrayList<>(List.of("0", "1", "2"));
    Collections.shuffle(order, random);
    List<String> forms =
        List.of(
            "$ = Transpose <P> perm=[" + String.join(",", order) + "]",
            "$ = Add <P> <Q>",
            "$m = MatMul <P> <Q>; $ = Tanh $m",
            "$w = weights 4,4; $ = MatMul $w <P>",
            "$w = weights 4,1,1; $ = Mul <P> $w",
            "$ = Softmax <P> axis=<A>",
            "$w = weights 4; $ = LayerNormalization <P> $w epsilon=0.1",
            "$a = ints <A>; $r = ReduceMean <P> $a; $ = Sub <P> $r",
            "$a = ints <A>; $r = ReduceMax <P> $a keepdims=0; $ = Sub <Q> $r",
            "$a = int <A>; $ = CumSum <P> $a",
            "$i = ints 1,0,2,2; $ = Gather <P> $i axis=<A>",
            "$i = ArgMax <P> axis=<A>; $g = GatherElements <Q> $i axis=<A>; $ = Add <P> $g",
            "$ = Trilu <P>",
            "$f = Flatten <P> axis=<A>; $m = Softmax $f; $s = Shape <Q>; $ = Reshape $m $s",
            "$t = ints 4,-1,4; $ = Reshape <P> $t",
            "$c = Concat <P> <Q> axis=<A>; $u $v = Split $c axis=<A> num_outputs=2; $ = Sub $u $v");
    return forms
        .get(random.nextInt(4) == 0 ? 0 : random.nextInt(forms.size()))
        .replace("$", "v" + index)
        .replace("<P>", "v" + (index - 1))
        .replace("<Q>", "v" + random.nextInt(index))
        .replace("<A>", Integer.toString(random.nextInt(-3, 3)));
  }
}
