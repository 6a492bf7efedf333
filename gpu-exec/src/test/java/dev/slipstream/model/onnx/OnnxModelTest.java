package dev.slipstream.model.onnx;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;

import dev.slipstream.model.tensor.ElementType;
import dev.slipstream.model.tensor.ModelPort;
import dev.slipstream.model.tensor.ModelSignature;
import dev.slipstream.model.tensor.Shape;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Random;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class OnnxModelTest {
  private static final Path EXPORTS = Path.of("src/test/resources/models");

  @TempDir Path folder;

  private static byte[] export(String name) throws IOException {
    return Files.readAllBytes(EXPORTS.resolve(name).resolve("model.onnx"));
  }

  private static Proto model(Proto graph) {
    return new Proto().add(7, graph).add(8, new Proto().add(1, "ai.onnx").add(2, 20));
  }

  /** Two bytes, from the second of a side file on. */
  private static Proto external(String location) {
    return new Proto()
        .add(8, "w")
        .add(1, 2)
        .add(2, OnnxDataTypes.code(ElementType.INT8))
        .add(13, new Proto().add(1, "location").add(2, location))
        .add(13, new Proto().add(1, "offset").add(2, "1"))
        .add(14, 1);
  }

  private static Proto nodeWith(int field, Proto value) {
    return new Proto().add(4, "Any").add(5, new Proto().add(1, "a").add(field, value));
  }

  private Path modelWithSideFile(String location) throws IOException {
    Path file = Files.createDirectories(folder.resolve("model")).resolve("model.onnx");
    return Files.write(file, model(new Proto().add(5, external(location))).bytes());
  }

  @Test
  void givesTheSignatureOfAClassifierWithStringsAndAMap() throws IOException {
    ModelSignature signature = OnnxModel.parse(export("logistic-regression")).signature();
    assertThat(signature.inputs())
        .containsExactly(new ModelPort("X", ElementType.FLOAT, Shape.of(Shape.ANY, 6)));
    assertThat(signature.outputs())
        .containsExactly(
            new ModelPort("output_label", ElementType.STRING, Shape.of(Shape.ANY)),
            new ModelPort(
                "output_probability",
                ElementType.FLOAT,
                Shape.of(Shape.ANY, 3),
                List.of("high", "low", "middle")));
  }

  @Test
  void leavesOutInputsWithAnInitializerAndNamesAPortOfAnUnknownType() throws IOException {
    Proto half = new Proto().add(1, new Proto().add(1, 10));
    Proto graph = new Proto().add(11, new Proto().add(1, "w").add(2, half)).add(5, external("a"));
    assertThat(OnnxModel.parse(model(graph).bytes()).signature().inputs()).isEmpty();
    OnnxModel model =
        OnnxModel.parse(model(graph.add(12, new Proto().add(1, "y").add(2, half))).bytes());
    assertThat(model.opsets()).isEqualTo(Map.of("", 20L));
    assertThatThrownBy(model::signature)
        .isInstanceOf(IllegalArgumentException.class)
        .hasMessageContaining("output 'y' has type FLOAT16");
  }

  @Test
  void listsTheSideFilesOfEveryPartOfAModel() throws IOException {
    Proto sparse = new Proto().add(1, external("sparse-values")).add(2, external("sparse-places"));
    Proto graph =
        new Proto()
            .add(5, external("./data//x/../initializer"))
            .add(15, sparse)
            .add(1, nodeWith(5, external("attribute")))
            .add(1, nodeWith(10, external("attributes")))
            .add(1, nodeWith(6, new Proto().add(5, external("subgraph"))));
    Proto function =
        new Proto()
            .add(7, nodeWith(5, external("function")))
            .add(11, new Proto().add(5, external("default")));
    Proto model = model(graph).add(25, function).add(7, new Proto().add(5, external("merged")));
    assertThat(String.join(" ", OnnxModel.parse(model.bytes()).sideFiles()))
        .isEqualTo(
            "attribute attributes data/initializer default function merged sparse-places"
                + " sparse-values subgraph");
  }

  @ParameterizedTest
  @ValueSource(strings = {"/weights", "../weights", "a/../../weights", "..\\weights", "C:weights"})
  void refusesASideFileOutsideTheFolder(String location) {
    byte[] bytes = model(new Proto().add(5, external(location))).bytes();
    assertThatThrownBy(() -> OnnxModel.parse(bytes))
        .isInstanceOf(IOException.class)
        .hasMessageContaining("'" + location + "' must be a relative path within");
  }

  @Test
  void loadsASideFileAndNamesOneThatIsMissingShortOrLinkedOutside() throws IOException {
    Path file = modelWithSideFile("weights");
    Path side = file.resolveSibling("weights");
    assertThatThrownBy(() -> OnnxModel.load(file))
        .hasMessageContainingAll(file.toString(), "'weights' is missing");
    Files.write(side, new byte[] {5, 6});
    assertThatThrownBy(() -> OnnxModel.load(file)).hasMessageContaining("'weights' is truncated");
    Files.write(side, new byte[] {5, 6, 7, 8});
    StoredTensor stored = OnnxModel.load(file).graph().initializers().get("w");
    assertThat(((StoredTensor.Loaded) stored).tensor().bytes())
        .isEqualTo(ByteBuffer.wrap(new byte[] {6, 7}));
    Files.createSymbolicLink(side, Files.move(side, folder.resolve("outside")));
    assertThatThrownBy(() -> OnnxModel.load(file))
        .hasMessageContaining("within the model's folder");
  }

  @Test
  void refusesEveryTruncation() throws IOException {
    byte[] whole = model(new Proto().add(1, nodeWith(5, external("a")))).bytes();
    for (int length = 0; length < whole.length; length++) {
      byte[] cut = Arrays.copyOf(whole, length);
      assertThatThrownBy(() -> OnnxModel.parse(cut))
          .isInstanceOf(IOException.class)
          .hasMessageContaining("not an ONNX model, or are a truncated one");
    }
  }

  @Test
  void refusesGraphsNestedWithoutEnd() {
    Proto graph = new Proto();
    for (int depth = 0; depth < 200; depth++) {
      graph = new Proto().add(1, nodeWith(6, graph));
    }
    byte[] bytes = model(graph).bytes();
    assertThatThrownBy(() -> OnnxModel.parse(bytes))
        .hasMessageContaining("34 levels of nested graphs");
  }

  @ParameterizedTest
  @ValueSource(strings = {"sklearn-mlp", "k-means", "cosine-top-k", "transformer-traced"})
  void parsesOrRefusesDamagedBytes(String name) throws IOException {
    byte[] original = export(name);
    Random random = new Random(name.hashCode());
    int refused = 0;
    for (int round = 0; round < 600; round++) {
      byte[] bytes = original.clone();
      for (int changes = 1 + random.nextInt(3); changes > 0; changes--) {
        bytes[random.nextInt(bytes.length)] = (byte) random.nextInt();
      }
      Throwable failure = catchThrowable(() -> OnnxModel.parse(bytes));
      if (failure != null) {
        assertThat(failure).isInstanceOf(IOException.class);
        refused++;
      }
    }
    assertThat(refused).isBetween(1, 999);
  }

  @Test
  void readsAttributesThatStateNoType() throws IOException {
    Proto node = new Proto().add(4, "Any");
    node.add(5, new Proto().add(1, "f").add(2, 0.5f)).add(5, new Proto().add(1, "s").add(4, "a"));
    node.add(5, new Proto().add(1, "ints").add(8, List.of(3, 4)));

    OnnxNode read = OnnxModel.parse(model(new Proto().add(1, node)).bytes()).graph().nodes().get(0);

    assertThat(read.floats("f")).containsExactly(0.5f);
    assertThat(read.strings("s")).containsExactly("a");
    assertThat(read.integers("ints")).containsExactly(3L, 4L);
  }

  @Test
  void aRewriteKeepsTheFieldsThatOurSchemaLacks() throws IOException {
    byte[] bytes = export("transformer");

    assertThat(ModelParser.parseWhole(bytes).getSerializedSize()).isEqualTo(bytes.length);
    assertThat(ModelParser.parseKnownFields(bytes).getSerializedSize()).isLessThan(bytes.length);
  }
}
