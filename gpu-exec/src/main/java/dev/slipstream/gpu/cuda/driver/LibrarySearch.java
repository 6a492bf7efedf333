package dev.slipstream.gpu.cuda.driver;

import java.io.File;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/** Lists the places where a library of CUDA's toolkit may be. */
public record LibrarySearch(Map<String, String> environment) {
  private static final List<Integer> MAJOR_VERSIONS = List.of(13, 12);

  /**
   * Each version on the linker's path, in the toolkit's folder, and where pip puts it for PyTorch.
   * One that is too new for the driver comes last, and serves only to say so.
   */
  public List<String> candidates(String name, int driverMajorVersion) {
    String home = environment.getOrDefault("CUDA_HOME", "/usr/local/cuda");
    List<File> wheels = wheels().toList();
    List<String> candidates = new ArrayList<>();
    for (int major :
        MAJOR_VERSIONS.stream()
            .sorted(Comparator.comparing(each -> each > driverMajorVersion))
            .toList()) {
      String file = "lib" + name + ".so." + major;
      candidates.addAll(List.of(file, home + "/lib64/" + file));
      wheels.stream()
          .map(wheel -> new File(wheel, "lib/" + file))
          .filter(File::isFile)
          .forEach(found -> candidates.add(found.getAbsolutePath()));
    }
    return candidates;
  }

  private Stream<File> wheels() {
    return pythonPrefixes()
        .distinct()
        .flatMap(prefix -> children(prefix, "lib(64)?"))
        .flatMap(lib -> children(lib, "python3.*"))
        .flatMap(python -> children(python, "(site|dist)-packages"))
        .flatMap(packages -> children(new File(packages, "nvidia"), ".*"));
  }

  private Stream<File> pythonPrefixes() {
    Stream<File> ofPyspark =
        variable("PYSPARK_PYTHON").map(File::new).map(File::getParentFile).filter(Objects::nonNull);
    Stream<File> onPath =
        variable("PATH")
            .flatMap(Pattern.compile(File.pathSeparator)::splitAsStream)
            .map(File::new)
            .filter(File::isAbsolute);
    return Stream.of(
            ofPyspark.map(bin -> bin.getAbsoluteFile().getParentFile()),
            variable("VIRTUAL_ENV").map(File::new),
            variable("CONDA_PREFIX").map(File::new),
            variable("HOME").map(home -> new File(home, ".local")),
            onPath.map(File::getParentFile))
        .flatMap(prefixes -> prefixes)
        .filter(Objects::nonNull);
  }

  private Stream<String> variable(String name) {
    return Stream.ofNullable(environment.get(name)).filter(value -> !value.isBlank());
  }

  private static Stream<File> children(File folder, String pattern) {
    return Stream.ofNullable(folder.listFiles((parent, name) -> name.matches(pattern)))
        .flatMap(Stream::of)
        .sorted();
  }
}
