package dev.slipstream.model.text;

import dev.slipstream.model.onnx.ModelFolder;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;

/**
 * What {@code modules.json} lists: a transformer and, for an embedding, a pooling and the modules
 * after that. Each is known by its folder, which is empty or ends in a slash.
 */
record ModulesFile(boolean exists, String transformer, String pooling, List<Module> later) {
  static final String FILE = "modules.json";
  static final String DENSE = "Dense";

  private static final String NORMALIZE = "Normalize";
  private static final ModulesFile UNLISTED =
      new ModulesFile(false, "", "1_Pooling/", List.of(new Module(NORMALIZE, "")));

  @SuppressWarnings("AvoidCommonTypeNames") // It is sentence-transformers' word.
  record Module(String kind, String folder) {}

  static ModulesFile in(ModelFolder folder, TextTask task) throws IOException {
    // The classification pipeline does not read it.
    if (task == TextTask.CLASSIFY || !folder.has(FILE)) {
      return UNLISTED;
    }
    JsonFile file = JsonFile.required(folder, FILE);
    List<Module> modules = new ArrayList<>();
    for (JsonFile entry : file.items()) {
      modules.add(module(entry, kindsAt(modules.size(), task), task));
    }
    if (modules.size() < (task == TextTask.EMBED ? 2 : 1)) {
      throw file.fault("lists no " + kindsAt(modules.size(), task).get(0));
    }
    String transformer = modules.get(0).folder;
    return task == TextTask.EMBED
        ? new ModulesFile(
            true, transformer, modules.get(1).folder, modules.subList(2, modules.size()))
        : new ModulesFile(true, transformer, "", List.of());
  }

  /** Whether a folder says how its model is pooled. */
  static boolean saysPooling(ModelFolder folder) throws IOException {
    return folder.has(FILE) || folder.has(UNLISTED.poolingFile());
  }

  private static List<String> kindsAt(int index, TextTask task) {
    if (index == 0) {
      return List.of("Transformer");
    }
    if (task != TextTask.EMBED) {
      return List.of();
    }
    return index == 1 ? List.of("Pooling") : List.of(DENSE, NORMALIZE);
  }

  private static Module module(JsonFile entry, List<String> kinds, TextTask task)
      throws IOException {
    String type = entry.text("type").orElseThrow(() -> entry.fault("has a module with no type"));
    String kind = type.substring(type.lastIndexOf('.') + 1);
    if (!type.startsWith("sentence_transformers.") || !kinds.contains(kind)) {
      String known =
          task == TextTask.EMBED
              ? "Transformer, then Pooling, then any of Dense and Normalize"
              : "a Transformer alone";
      throw entry.fault(
          "has the module %s, which %s cannot apply there; it applies %s"
              .formatted(type, task.functionName(), known));
    }
    String folder = entry.text("path").orElse("");
    if (ModelFolder.leadsOutside(folder)) {
      throw entry.fault("has the path " + folder + ", which is outside the model's folder");
    }
    return new Module(kind, folder.isEmpty() ? "" : folder + "/");
  }

  /** The place in {@link #later} after its last Dense module, or 0. */
  int afterLastDense() {
    return later.stream().map(Module::kind).toList().lastIndexOf(DENSE) + 1;
  }

  String poolingFile() {
    return pooling + "config.json";
  }
}
