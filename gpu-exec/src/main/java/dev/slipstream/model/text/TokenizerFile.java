package dev.slipstream.model.text;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.io.IOException;
import java.nio.BufferUnderflowException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.charset.CharacterCodingException;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Base64;
import java.util.List;

/**
 * Prepares a {@code tokenizer.json}. The library reports most faults itself; these are the ones at
 * which it would panic, and so end the JVM.
 */
final class TokenizerFile {
  /** The first look-up in a character map reaches this far. */
  private static final int LEAST_TRIE_BYTES = 1024;

  private TokenizerFile() {}

  /** Without padding and truncation, which sentence-transformers overrides too. */
  static byte[] prepare(JsonFile file) throws IOException {
    if (!(file.root() instanceof ObjectNode root)) {
      throw file.fault("holds no JSON object");
    }
    for (JsonNode part : withInner(root.path("post_processor"), "processors")) {
      checkTemplate(file, part);
    }
    for (JsonNode part : withInner(root.path("normalizer"), "normalizers")) {
      if (part.path("type").asText().equals("Precompiled")
          && !isCharacterMap(part.path("precompiled_charsmap").asText())) {
        throw file.fault("has a broken precompiled_charsmap");
      }
    }
    checkMerges(file, root.path("model"));
    ObjectNode prepared = root.objectNode().setAll(root);
    // Only ids are asked for, and a broken decoder is one more way to panic.
    prepared.putNull("truncation").putNull("padding").putNull("decoder");
    return JsonFile.MAPPER.writeValueAsBytes(prepared);
  }

  private static List<JsonNode> withInner(JsonNode part, String sequence) {
    List<JsonNode> parts = new ArrayList<>(List.of(part));
    part.path(sequence).forEach(inner -> parts.addAll(withInner(inner, sequence)));
    return parts;
  }

  private static void checkTemplate(JsonFile file, JsonNode processor) throws IOException {
    for (JsonNode piece : processor.path("single")) {
      JsonNode special = piece.path("SpecialToken").path("id");
      if (piece.has("Sequence")
          ? !piece.path("Sequence").path("id").asText().equals("A")
          : !processor.path("special_tokens").has(special.asText())) {
        throw file.fault("has a template with a piece that it does not define: " + piece);
      }
      if (piece.findPath("type_id").asInt() != 0) {
        throw file.fault("gives a single text a type_id other than 0, which is not supported");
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
  private static void checkMerges(JsonFile file, JsonNode model) throws IOException {
    String prefix = model.path("continuing_subword_prefix").asText("");
    for (JsonNode merge : model.path("merges")) {
      String second =
          merge.isArray()
              ? merge.path(1).asText()
              : merge.asText().substring(merge.asText().indexOf(' ') + 1);
      if (!second.startsWith(prefix)) {
        throw file.fault("has a merge without its continuing_subword_prefix: " + merge);
      }
    }
  }
}
