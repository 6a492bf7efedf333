package dev.slipstream.model.text;

import com.fasterxml.jackson.databind.JsonNode;
import java.io.IOException;
import java.util.ArrayList;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Locale;
import java.util.Set;

/**
 * What {@code modules.json} lists: a transformer, a pooling, and perhaps a normalization.
 *
 * @param transformer its folder, empty or with a slash at the end
 * @param pooling the same
 */
record ModulesFile(String transformer, String pooling, boolean normalized) {
  static final String FILE = "modules.json";
  static final ModulesFile UNLISTED = new ModulesFile("", "1_Pooling/", true);

  private static final List<String> KINDS = List.of("Transformer", "Pooling", "Normalize");
  private static final String MODE = "pooling_mode";

  static ModulesFile of(JsonFile file) throws IOException {
    List<String> folders = new ArrayList<>();
    for (JsonNode entry : file.root()) {
      JsonFile module = new JsonFile(file.name(), entry);
      String type = module.text("type").orElseThrow(() -> file.fault("has a module with no type"));
      String kind = KINDS.get(Math.min(folders.size(), KINDS.size() - 1));
      if (!type.startsWith("sentence_transformers.") || !type.endsWith("." + kind)) {
        throw file.fault(
            "has the module %s, which embed_text cannot apply there; it applies %s"
                .formatted(type, String.join(", then ", KINDS)));
      }
      String folder = module.text("path").orElse("");
      if (folder.startsWith("/") || List.of(folder.split("/", -1)).contains("..")) {
        throw file.fault("has the path " + folder + ", which is outside the model's folder");
      }
      folders.add(folder.isEmpty() ? "" : folder + "/");
    }
    if (folders.size() < 2) {
      throw file.fault("lists no " + KINDS.get(folders.size()));
    }
    return new ModulesFile(folders.get(0), folders.get(1), folders.size() > 2);
  }

  String poolingFile() {
    return pooling + "config.json";
  }

  /** Reads the pooling's own config.json, in which mean is on unless it says otherwise. */
  static EncoderConfig.Pooling poolingOf(JsonFile config) throws IOException {
    List<String> modes = new ArrayList<>();
    JsonNode named = config.root().path(MODE);
    if (named.isArray()) {
      named.forEach(mode -> modes.add(mode.asText()));
    } else if (config.text(MODE).isPresent()) {
      modes.add(named.textValue());
    } else {
      Set<String> keys = new LinkedHashSet<>(List.of(MODE + "_mean_tokens"));
      config.root().fieldNames().forEachRemaining(keys::add);
      for (String key : keys) {
        if (key.startsWith(MODE + "_") && config.flag(key, key.equals(MODE + "_mean_tokens"))) {
          modes.add(key.substring(MODE.length() + 1));
        }
      }
    }
    return switch (String.join(" and ", modes).strip().toLowerCase(Locale.ROOT)) {
      case "mean", "mean_tokens" -> EncoderConfig.Pooling.MEAN;
      case "cls", "cls_token" -> EncoderConfig.Pooling.CLS;
      default ->
          throw config.fault("asks for the pooling " + modes + ", and embed_text has mean or CLS");
    };
  }
}
