package dev.slipstream.model.onnx;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.SortedSet;
import java.util.TreeSet;

/** The files beside a model that hold its weights. They must lie within the model's folder. */
final class ExternalDataFiles {
  /** ONNX Runtime takes the offset of a tensor at such a location for an address in memory. */
  private static final String IN_MEMORY = "*/_ORT_";

  private final Optional<Path> folder;
  private final SortedSet<String> names = new TreeSet<>();
  private final Map<Path, Long> sizes = new HashMap<>();
  private final Map<Path, Long> bytesRead = new HashMap<>();

  /** With no folder, the files are only listed. */
  ExternalDataFiles(Optional<Path> folder) {
    this.folder = folder;
  }

  List<String> names() {
    return List.copyOf(names);
  }

  /** Lists a location, and gives its normal form. */
  String add(String location) throws IOException {
    if (location.matches("(?s)(/|[A-Za-z]:).*|.*[\\\\\\x00].*") || location.startsWith(IN_MEMORY)) {
      throw outside(location);
    }
    Deque<String> parts = new ArrayDeque<>();
    for (String part : location.split("/", -1)) {
      if (part.equals("..")) {
        if (parts.pollLast() == null) {
          throw outside(location);
        }
      } else if (!part.isEmpty() && !part.equals(".")) {
        parts.add(part);
      }
    }
    if (parts.isEmpty()) {
      throw new ModelException("the side file '" + location + "' names no file");
    }
    String name = String.join("/", parts);
    if (names.add(name)) {
      ModelLimits.SIDE_FILES.check(names.size());
      if (folder.isPresent()) {
        Path file = resolve(name);
        sizes.put(file, Files.size(file));
      }
    }
    return name;
  }

  /** The size of all files listed so far; 0 with no folder. */
  long bytes() {
    return sizes.values().stream().mapToLong(Long::longValue).sum();
  }

  boolean readable() {
    return folder.isPresent();
  }

  ByteBuffer read(String name, long offset, int length) throws IOException {
    Path path = resolve(name);
    try (FileChannel file = FileChannel.open(path)) {
      if (offset > file.size() - length) {
        throw new ModelException(
            "the side file '%s' is truncated: it has %d bytes, and a tensor needs %d from offset %d"
                .formatted(name, file.size(), length, offset));
      }
      // Tensors may share bytes, but each gets a copy.
      long total = bytesRead.merge(path, (long) length, Long::sum);
      ModelLimits.SIDE_FILE_READS.check(-Math.floorDiv(-total, Math.max(1, file.size())));
      ByteBuffer bytes = ByteBuffer.allocate(length);
      // The JDK stages each read in direct memory of the same size, and keeps that.
      while (bytes.position() < length) {
        bytes.limit((int) Math.min(length, bytes.position() + (1L << 20)));
        if (file.read(bytes, offset + bytes.position()) < 0) {
          throw new ModelException("the side file '" + name + "' shrank while it was read");
        }
      }
      return bytes.flip();
    }
  }

  private Path resolve(String name) throws IOException {
    Path root = folder.orElseThrow().toRealPath();
    if (!Files.isRegularFile(root.resolve(name))) {
      throw new ModelException("the side file '" + name + "' is missing from " + root);
    }
    Path file = root.resolve(name).toRealPath();
    if (!file.startsWith(root)) {
      throw outside(name);
    }
    return file;
  }

  private static IOException outside(String location) {
    return new ModelException(
        "the side file '" + location + "' must be a relative path within the model's folder");
  }
}
