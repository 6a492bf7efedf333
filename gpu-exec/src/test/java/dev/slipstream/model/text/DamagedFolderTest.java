package dev.slipstream.model.text;

import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.slipstream.model.onnx.GraphEditor;
import dev.slipstream.model.onnx.LocalModelFolder;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Random;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class DamagedFolderTest extends FolderFixture {
  /** A panic of the tokenizer would end this JVM. */
  @ParameterizedTest
  @ValueSource(strings = {"bert", "roberta", "xlm-roberta", "cross-encoder"})
  void aDamagedFolderIsRefusedOrWorks(String name) throws IOException {
    use(name);
    List<String> files =
        Stream.of(
                "config.json",
                "tokenizer.json",
                "tokenizer.json",
                "tokenizer.json",
                "tokenizer.json",
                "modules.json",
                "1_Pooling/config.json",
                "sentence_bert_config.json",
                "config_sentence_transformers.json")
            .filter(file -> Files.exists(folder.resolve(file)))
            .toList();
    JsonNode values =
        Encoders.JSON.readTree(
            "[null, 0, -1, 1, 4000000000, 1.5, true, \"\", \"B\", \"##\", \"東\", \"Precompiled\", \"Sequence\", [], {}, [[]]]");
    Random random = new Random(name.hashCode());
    int rounds = Integer.getInteger("slipstream.fuzzRounds", 1000);
    int refused = 0;
    for (int round = 0; round < rounds; round++) {
      Path file = folder.resolve(files.get(random.nextInt(files.size())));
      byte[] original = Files.readAllBytes(file);
      JsonNode root = Encoders.JSON.readTree(original);
      damage(root, values.get(random.nextInt(values.size())), random);
      Files.writeString(file, root.toString());
      try {
        read();
      } catch (IOException | IllegalArgumentException e) {
        assertThat(e).hasMessageFindingMatch("\\.(json|onnx)");
        refused++;
      }
      Files.write(file, original);
    }
    assertThat(refused).isBetween(rounds / 10, rounds * 9 / 10);
  }

  @Test
  void damagedDenseWeightsAreRefusedOrWritten() throws IOException {
    Path saved = Encoders.folder("poolings-and-dense");
    DenseLayer layer = DenseLayer.read(new LocalModelFolder(saved), "2_Dense/", new HashMap<>());
    byte[] original = Files.readAllBytes(saved.resolve(layer.weights()));
    Random random = new Random(1);
    int refused = 0;
    for (int round = 0; round < 2000; round++) {
      byte[] bytes =
          Arrays.copyOf(
              original, round % 9 == 0 ? 1 + random.nextInt(original.length) : original.length);
      bytes[random.nextInt(Math.min(160, bytes.length))] =
          (byte) (round % 2 == 0 ? '0' + random.nextInt(10) : random.nextInt());
      try {
        layer.appendTo(new GraphEditor(new byte[0], "test"), "x", file -> bytes);
      } catch (IOException e) {
        assertThat(e).hasMessageStartingWith("2_Dense/model.safetensors");
        refused++;
      }
    }
    assertThat(refused).isBetween(1000, 1999);
  }

  private static void damage(JsonNode node, JsonNode value, Random random) {
    List<String> keys = new ArrayList<>();
    node.fieldNames().forEachRemaining(keys::add);
    int index = random.nextInt(node.size());
    JsonNode child = node.isArray() ? node.get(index) : node.get(keys.get(index));
    if (!child.isEmpty() && random.nextInt(8) > 0) {
      damage(child, value, random);
    } else if (node instanceof ArrayNode array) {
      array.set(index, value);
    } else if (random.nextInt(8) == 0) {
      ((ObjectNode) node).remove(keys.get(index));
    } else {
      ((ObjectNode) node).set(keys.get(index), value);
    }
  }
}
