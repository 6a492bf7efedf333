package dev.slipstream.model.onnx;

import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Optional;

/** A folder of a model's files, by their paths within it. */
public interface ModelFolder {
  String USUAL_FILE = "model.onnx";

  /** As a command on this host would name it, where it is on this host. */
  String location();

  boolean has(String file) throws IOException;

  byte[] read(String file) throws IOException;

  /**
   * The names in a folder within this one, which is empty or ends in a slash. None if it is absent.
   */
  List<String> list(String folder) throws IOException;

  /** For a path that a file or a user gives as one within the folder. */
  static boolean leadsOutside(String path) {
    return path.startsWith("/") || List.of(path.split("/", -1)).contains("..");
  }

  /**
   * The first {@code model.onnx} in these folders, or else their only ONNX file. Empty if they have
   * none.
   *
   * @param advice on how to choose among several
   */
  default Optional<String> findOnnxFile(List<String> folders, String advice) throws IOException {
    List<String> found = new ArrayList<>();
    for (String folder : folders) {
      if (has(folder + USUAL_FILE)) {
        return Optional.of(folder + USUAL_FILE);
      }
      list(folder).stream()
          .filter(name -> name.toLowerCase(Locale.ROOT).endsWith(".onnx") && !name.startsWith("."))
          .sorted()
          .forEach(name -> found.add(folder + name));
    }
    if (found.size() > 1) {
      throw new IOException("it has several ONNX files, " + found + "; " + advice);
    }
    return found.stream().findFirst();
  }

  /** The model of a folder that holds just one, as MLflow's does. */
  default String onlyOnnxFile() throws IOException {
    String fault =
        has("MLmodel")
            ? "it is an MLflow model with no ONNX file; convert it, and save it with mlflow.onnx.save_model"
            : "it is a folder with no ONNX file";
    return findOnnxFile(List.of(""), "name one in the path")
        .orElseThrow(() -> new IOException(fault));
  }
}
