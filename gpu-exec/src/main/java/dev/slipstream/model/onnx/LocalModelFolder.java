package dev.slipstream.model.onnx;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.LinkOption;
import java.nio.file.Path;
import java.util.List;

/** A folder on this host, read with no Hadoop. */
public record LocalModelFolder(Path folder) implements ModelFolder {
  @Override
  public String location() {
    return folder.toAbsolutePath().toString();
  }

  @Override
  public boolean has(String file) {
    return Files.exists(folder.resolve(file), LinkOption.NOFOLLOW_LINKS);
  }

  @Override
  public byte[] read(String file) throws IOException {
    return OnnxModel.readFile(folder.resolve(file));
  }

  @Override
  public List<String> list(String within) {
    String[] names = folder.resolve(within).toFile().list();
    return names == null ? List.of() : List.of(names);
  }
}
