package dev.slipstream.sql.files;

import dev.slipstream.model.onnx.ModelFolder;
import dev.slipstream.model.text.EncoderFolder;
import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.net.URI;
import java.nio.file.Files;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Stream;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.spark.SparkConf;
import org.apache.spark.SparkFiles;

/**
 * Finds and reads a model's files, on the driver, and notes a stamp of each path before it looks at
 * it.
 */
public final class ModelFiles implements ModelFolder {
  /** One array holds a file. */
  private static final long MAX_BYTES = Integer.MAX_VALUE - 16;

  private final FileSystem system;
  private final Path model;
  private final Map<Path, FileStamp> stamps;
  private long sideBytes;

  private ModelFiles(Path model, FileSystem system, Map<Path, FileStamp> stamps) {
    this.model = model;
    this.system = system;
    this.stamps = stamps;
  }

  private ModelFiles(Path model, Configuration hadoop) throws IOException {
    this.model = model;
    stamps = new HashMap<>();
    FileSystem found = model.getFileSystem(hadoop);
    // A stale .crc file would make an overwritten model unreadable.
    system = found instanceof org.apache.hadoop.fs.LocalFileSystem local ? local.getRaw() : found;
  }

  /**
   * With no scheme, the path is tried among Spark's files, then on this host, then on the default
   * file system.
   */
  public static ModelFiles find(String text, SparkConf conf, Configuration hadoop)
      throws IOException {
    if (text.matches("(?s)[A-Za-z][A-Za-z0-9+.-]*:/.*")) {
      int colon = text.indexOf(':');
      String scheme = text.substring(0, colon).toLowerCase(Locale.ROOT);
      ModelFiles typed = new ModelFiles(new Path(scheme + text.substring(colon)), hadoop);
      // Hadoop takes a percent sign as it is, but a URI from a library is escaped.
      return !text.contains("%") || typed.system.exists(typed.model)
          ? typed
          : new ModelFiles(new Path(URI.create(text)), hadoop);
    }
    if (text.equals("~") || text.startsWith("~/")) {
      // As a shell reads it. In a container, Java's user.home may be another folder.
      String home = System.getenv().getOrDefault("HOME", System.getProperty("user.home"));
      return new ModelFiles(new Path(new File(home + text.substring(1)).toURI()), hadoop);
    }
    List<File> local =
        new File(text).isAbsolute()
            ? List.of(new File(text))
            : List.of(new File(SparkFiles.getRootDirectory(), text), new File(text));
    for (File file : local) {
      if (file.exists()) {
        return new ModelFiles(new Path(file.toURI()), hadoop);
      }
    }
    // In client mode, YARN gives these files to the executors only.
    for (String listed : conf.get("spark.yarn.dist.files", "").split(",", -1)) {
      if (listed.endsWith("/" + text) || listed.endsWith("#" + text)) {
        return new ModelFiles(new Path(URI.create(listed.replaceFirst("#.*", ""))), hadoop);
      }
    }
    String path = text.contains(":") && !text.startsWith("/") ? "./" + text : text;
    return new ModelFiles(new Path(null, null, path), hadoop);
  }

  /** Where the path is a folder, a file in it. */
  public ModelFiles inside(String relativePath) {
    return new ModelFiles(
        new Path(model, new Path(null, null, "./" + relativePath)), system, stamps);
  }

  /** The ONNX file that the path names, or the one in the folder that it names. */
  public ModelFiles asOnnxFile() throws IOException {
    return system.getFileStatus(model).isDirectory() ? inside(onlyOnnxFile()) : this;
  }

  /** An encoder's folder, and where within it the user's path points. */
  public record InFolder(ModelFiles folder, String within) {}

  /** The path may name the folder, the {@code onnx} folder within that, or the ONNX file. */
  public InFolder asEncoder() throws IOException {
    boolean isFile = !system.getFileStatus(model).isDirectory();
    if (isFile && !model.getName().toLowerCase(Locale.ROOT).endsWith(".onnx")) {
      throw new IOException("it is a file; name the folder that has tokenizer.json");
    }
    // From text, which drops a slash at the end.
    Path whole = new Path(system.makeQualified(model).toString());
    Path folder = isFile ? whole.getParent() : whole;
    String file = isFile ? model.getName() : "";
    ModelFiles named = new ModelFiles(folder, system, stamps);
    ModelFiles above =
        new ModelFiles(folder.isRoot() ? folder : folder.getParent(), system, stamps);
    return EncoderFolder.belongsTo(folder.getName(), named, above)
        ? new InFolder(above, folder.getName() + "/" + file)
        : new InFolder(named, file);
  }

  @Override
  public String location() {
    Path whole = system.makeQualified(model);
    return onThisHost(system, whole).map(Object::toString).orElse(whole.toString());
  }

  @Override
  public boolean has(String file) throws IOException {
    Path path = stamped(inside(file).model);
    // A link to nothing, as a download that broke off leaves it, must not pass for a default.
    return system.exists(path)
        || onThisHost(system, path).filter(Files::isSymbolicLink).isPresent();
  }

  @Override
  public byte[] read(String file) throws IOException {
    return inside(file).readModel();
  }

  @Override
  public List<String> list(String folder) throws IOException {
    Path path = stamped(folder.isEmpty() ? model : inside(folder).model);
    return system.exists(path) ? namesIn(system, path) : List.of();
  }

  static List<String> namesIn(FileSystem system, Path folder) throws IOException {
    return Stream.of(system.listStatus(folder)).map(file -> file.getPath().getName()).toList();
  }

  static Optional<java.nio.file.Path> onThisHost(FileSystem system, Path path) {
    return Optional.of(path)
        .filter(any -> "file".equals(system.getUri().getScheme()))
        .map(local -> new File(local.toUri().getPath()).toPath());
  }

  public String name() {
    return model.getName();
  }

  ModelFiles withNoStamps() {
    return new ModelFiles(model, system, new HashMap<>());
  }

  /** Those of all paths that were reached from here. */
  Map<Path, FileStamp> stamps() {
    return stamps;
  }

  boolean areUnchanged(Map<Path, FileStamp> earlier) throws IOException {
    for (var stamp : earlier.entrySet()) {
      if (!FileStamp.of(system, stamp.getKey()).equals(stamp.getValue())) {
        return false;
      }
    }
    return true;
  }

  private Path stamped(Path path) throws IOException {
    if (!stamps.containsKey(path)) {
      stamps.put(path, FileStamp.of(system, path));
    }
    return path;
  }

  byte[] readModel() throws IOException {
    return readFile(model);
  }

  byte[] readSideFile(String relativePath) throws IOException {
    Path file = new Path(model.getParent(), new Path(null, null, "./" + relativePath));
    if (isLocal()) {
      requireBesideModel(file);
    }
    sideBytes += system.getFileStatus(file).getLen();
    long limit = Runtime.getRuntime().maxMemory() / 4 * 3;
    if (sideBytes > limit) {
      throw new IOException(
          "its side files have over %d MiB in all, three quarters of spark.driver.memory"
              .formatted(limit >> 20));
    }
    return readFile(file);
  }

  /**
   * The model may be a link too, as in a cache of downloads. Then its target's folder counts as
   * well.
   */
  private void requireBesideModel(Path file) throws IOException {
    File modelFile = new File(model.toUri().getPath()).getAbsoluteFile();
    var target = new File(file.toUri().getPath()).getCanonicalFile().toPath();
    if (!target.startsWith(modelFile.getParentFile().getCanonicalPath())
        && !target.startsWith(modelFile.getCanonicalFile().getParent())) {
      throw new IOException(
          "its side file " + file + " links to " + target + ", outside the model's folder");
    }
  }

  private boolean isLocal() {
    return onThisHost(system, model).isPresent();
  }

  private byte[] readFile(Path file) throws IOException {
    FileStatus status = system.getFileStatus(stamped(file));
    if (status.isDirectory()) {
      throw new IOException(file + " is a folder, not a file");
    }
    // Opening a named pipe would wait for ever.
    if (isLocal() && !new File(file.toUri().getPath()).isFile()) {
      throw new IOException(file + " is not a regular file");
    }
    long limit = Math.min(MAX_BYTES, Runtime.getRuntime().maxMemory() / 4);
    if (status.getLen() > limit) {
      throw new IOException(
          "%s has %s MiB; the limit is 2 GiB and a quarter of spark.driver.memory, here %s MiB"
              .formatted(file, status.getLen() >> 20, limit >> 20));
    }
    byte[] bytes = new byte[(int) status.getLen()];
    try (InputStream in = system.open(file)) {
      if (in.readNBytes(bytes, 0, bytes.length) < bytes.length || in.read() >= 0) {
        throw new IOException(file + " changed while it was read");
      }
    }
    return bytes;
  }
}
