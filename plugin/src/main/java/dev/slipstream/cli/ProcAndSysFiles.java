package dev.slipstream.cli;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Comparator;
import java.util.List;
import java.util.stream.Stream;

/**
 * The kernel's files. What cannot be read is empty.
 *
 * @param root of the file system
 */
record ProcAndSysFiles(Path root) {
  String text(String path) {
    try {
      return Files.readString(root.resolve(path)).strip();
    } catch (IOException e) {
      return "";
    }
  }

  /** In order, with 2 before 10. */
  List<String> names(String folder) {
    return Stream.ofNullable(root.resolve(folder).toFile().list())
        .flatMap(Stream::of)
        .sorted(Comparator.comparingInt(String::length).thenComparing(Comparator.naturalOrder()))
        .toList();
  }

  /** The first word after a label that starts a line. */
  String field(String path, String label) {
    return text(path)
        .lines()
        .filter(line -> line.startsWith(label))
        .map(line -> line.substring(label.length()).strip().split("\\s+", 2)[0])
        .findFirst()
        .orElse("");
  }

  static String size(long bytes) {
    if (bytes < 1 << 20) {
      return (bytes >> 10) + " KiB";
    }
    return bytes < 10L << 30 ? (bytes >> 20) + " MiB" : (bytes >> 30) + " GiB";
  }
}
