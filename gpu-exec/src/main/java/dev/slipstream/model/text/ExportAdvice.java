package dev.slipstream.model.text;

import dev.slipstream.model.onnx.ModelFolder;
import java.io.IOException;

/** Words the command that gives a folder of PyTorch weights its ONNX file. */
final class ExportAdvice {
  private static final String INSTALL = "pip install 'sentence-transformers[onnx]'";

  private ExportAdvice() {}

  static boolean hasPyTorchWeights(ModelFolder folder, String within) throws IOException {
    return folder.list(within).stream()
        .anyMatch(name -> name.endsWith(".safetensors") || name.startsWith("pytorch_model"));
  }

  static String of(TextTask task, ModelFolder folder) {
    // Optimum's own command would leave out the modules, the prompts and the maximum length.
    String command =
        task == TextTask.EMBED
            ? "python -c 'import sys, sentence_transformers as s; s.SentenceTransformer(sys.argv[1], backend=\"onnx\").save(sys.argv[1])' "
                + quoted(folder.location())
            : "optimum-cli export onnx --library transformers --task text-classification --model %s %s"
                .formatted(quoted(folder.location()), quoted(folder.location() + "/onnx"));
    return "after %s, export it on a local disk with:\n%s".formatted(INSTALL, command);
  }

  private static String quoted(String word) {
    return "'" + word.replace("'", "'\\''") + "'";
  }
}
