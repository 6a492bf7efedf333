package dev.slipstream.model.text;

import com.google.gson.JsonObject;
import java.io.IOException;
import java.nio.BufferUnderflowException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.charset.CharacterCodingException;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Base64;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;

/**
 * Prepares a {@code tokenizer.json}. The library reports most faults itself; these are the ones at
 * which it would panic, and so end the JVM. They are those that fuzzing has found, so a file
 * written to do harm can find others.
 */
final class TokenizerFile {
  /** The first look-up in a character map reaches this far. */
  private static final int LEAST_TRIE_BYTES = 1024;

  private static final Map<String, String> NORMALIZER_KEYS =
      Map.of(
          "do_lower_case",
          "lowercase",
          "strip_accents",
          "strip_accents",
          "tokenize_chinese_chars",
          "handle_chinese_chars");

  private TokenizerFile() {}

  /**
   * Without padding and truncation, which the libraries override too. It takes {@code texts} at a
   * time.
   */
  static byte[] prepare(JsonFile file, JsonFile settings, int texts) throws IOException {
    if (!(file.root() instanceof JsonObject root)) {
      throw file.fault("holds no JSON object");
    }
    boolean hasTemplate = false;
    for (JsonFile part : withInner(file.part("post_processor"), "processors")) {
      if (hasTemplate && !part.part("type").asText().equals("ByteLevel")) {
        throw file.fault("has a post_processor after its template");
      }
      if (part.has("single") || part.has("pair")) {
        checkTemplate(part, texts);
        hasTemplate = true;
      }
    }
    for (JsonFile part : withInner(file.part("normalizer"), "normalizers")) {
      if (part.part("type").asText().equals("Precompiled")
          && !isCharacterMap(part.part("precompiled_charsmap").asText())) {
        throw file.fault("has a broken precompiled_charsmap");
      }
    }
    checkMerges(file.part("model"));
    overrideNormalizer(file.part("normalizer"), settings);
    // Only ids are asked for, and a broken decoder is one more way to panic.
    Stream.of("truncation", "padding", "decoder").forEach(key -> root.add(key, null));
    return root.toString().getBytes(StandardCharsets.UTF_8);
  }

  /** As transformers' tokenizers of the BERT family do when they are loaded. */
  private static void overrideNormalizer(JsonFile normalizer, JsonFile settings)
      throws IOException {
    String tokenizerClass = settings.text("tokenizer_class").orElse("");
    if (normalizer.part("type").asText().equals("BertNormalizer")
        && !tokenizerClass.matches("PreTrainedTokenizer.*|TokenizersBackend")) {
      for (var key : NORMALIZER_KEYS.entrySet()) {
        if (settings.has(key.getKey())) {
          normalizer
              .root()
              .getAsJsonObject()
              .addProperty(key.getValue(), settings.flag(key.getKey(), false));
        }
      }
    }
  }

  private static List<JsonFile> withInner(JsonFile part, String sequence) {
    List<JsonFile> parts = new ArrayList<>(List.of(part));
    part.part(sequence).items().forEach(inner -> parts.addAll(withInner(inner, sequence)));
    return parts;
  }

  /** A pair's texts are also encoded alone. */
  private static void checkTemplate(JsonFile processor, int texts) throws IOException {
    for (int count = 1; count <= texts; count++) {
      List<String> sequences = new ArrayList<>();
      for (JsonFile piece : processor.part(count == 1 ? "single" : "pair").items()) {
        if (piece.has("Sequence")) {
          sequences.add(piece.part("Sequence").part("id").asText());
        } else if (!processor
            .part("special_tokens")
            .has(piece.part("SpecialToken").part("id").asText())) {
          throw processor.fault(
              "has a template with a piece that it does not define: " + piece.root());
        }
      }
      if (!sequences.equals(List.of("A", "B").subList(0, count))) {
        throw processor.fault("has a template for " + count + " texts that places " + sequences);
      }
    }
  }

  private static boolean isCharacterMap(String base64) {
    try {
      ByteBuffer map =
          ByteBuffer.wrap(Base64.getDecoder().decode(base64)).order(ByteOrder.LITTLE_ENDIAN);
      int trieBytes = map.getInt();
      if (trieBytes < LEAST_TRIE_BYTES || trieBytes % Integer.BYTES != 0) {
        return false;
      }
      StandardCharsets.UTF_8.newDecoder().decode(map.position(Integer.BYTES + trieBytes));
      return true;
    } catch (IllegalArgumentException | BufferUnderflowException | CharacterCodingException e) {
      return false;
    }
  }

  /** The library cuts the prefix off the second half of each merge, whether it is there or not. */
  private static void checkMerges(JsonFile model) throws IOException {
    String prefix = model.part("continuing_subword_prefix").asText();
    for (JsonFile merge : model.part("merges").items()) {
      String second =
          merge.items().size() > 1
              ? merge.items().get(1).asText()
              : merge.asText().substring(merge.asText().indexOf(' ') + 1);
      if (!second.startsWith(prefix)) {
        throw model.fault("has a merge without its continuing_subword_prefix: " + merge.root());
      }
    }
  }
}
