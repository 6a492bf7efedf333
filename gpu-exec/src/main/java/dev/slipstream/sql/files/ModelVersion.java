package dev.slipstream.sql.files;

import dev.slipstream.model.onnx.SparseInputCheck;
import dev.slipstream.model.ports.AdaptedModel;
import dev.slipstream.model.ports.MissingValues;
import dev.slipstream.model.tensor.ModelSignature;
import java.io.IOException;
import java.io.Serializable;
import java.lang.ref.WeakReference;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.util.Arrays;
import java.util.HashMap;
import java.util.HexFormat;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.apache.spark.SparkContext;
import org.apache.spark.broadcast.Broadcast;
import org.jspecify.annotations.Nullable;
import scala.reflect.ClassTag;

/**
 * A model's files as they were when a query was analysed, known by their hash. They reach executors
 * as broadcasts, so only the driver must see the path, and overwriting it harms no running query.
 */
public final class ModelVersion implements Serializable {
  private static final long serialVersionUID = 1;

  /**
   * On the driver, the versions that some plan still holds. Spark removes the others' broadcasts.
   */
  private static final Map<String, WeakReference<ModelVersion>> IN_USE = new HashMap<>();

  private static final ModelCache<ModelVersion> LAST_READ = new ModelCache<>();

  /** What the driver has learnt from the graph. */
  private record Facts(
      ModelSignature signature, boolean absentIsZero, Map<String, Serializable> missingValues)
      implements Serializable {}

  private final String hash;
  private final Facts facts;
  private final Broadcast<byte[]> model;
  private final Map<String, Broadcast<byte[]>> sideFiles;
  private final Map<String, Broadcast<byte[]>> attached;
  private final String application;

  /** Keeps it in use, so that its broadcasts are not made again. */
  @SuppressWarnings("UnusedVariable")
  private final transient @Nullable ModelVersion base;

  private ModelVersion(
      String hash, AdaptedModel adapted, Map<String, byte[]> sides, SparkContext spark) {
    this.hash = hash;
    facts =
        new Facts(
            adapted.signature(),
            SparseInputCheck.absentIsZero(adapted.parsed()),
            MissingValues.of(adapted.parsed()));
    application = spark.applicationId();
    model = broadcast(adapted.bytes(), spark);
    sideFiles = broadcast(sides, spark);
    attached = Map.of();
    base = null;
  }

  private ModelVersion(
      String hash, ModelVersion base, Map<String, byte[]> files, SparkContext spark) {
    this.hash = hash;
    this.base = base;

    facts = base.facts;
    application = base.application;
    model = base.model;
    sideFiles = base.sideFiles;
    attached = broadcast(files, spark);
  }

  /** Reads an ONNX file and its side files, unless they are known not to have changed. */
  public static ModelVersion of(ModelFiles file, SparkContext spark) throws IOException {
    return LAST_READ.get(file, "", spark, files -> read(files, spark));
  }

  private static ModelVersion read(ModelFiles files, SparkContext spark) throws IOException {
    byte[] bytes = files.readModel();
    AdaptedModel adapted = AdaptedModel.of(bytes);
    Map<String, byte[]> sides = new TreeMap<>();
    for (String name : adapted.parsed().sideFiles()) {
      sides.put(name, files.readSideFile(name));
    }
    if (!sides.isEmpty() && !Arrays.equals(bytes, files.readModel())) {
      throw new IOException("it changed while its side files were read");
    }
    String hash = hashOf(Stream.concat(Stream.of(bytes), sides.values().stream()));
    return shared(hash, spark, () -> new ModelVersion(hash, adapted, sides, spark));
  }

  /** The same model with more files, such as its tokenizer, which its hash then covers too. */
  public ModelVersion with(Map<String, byte[]> files, SparkContext spark) {
    byte[] names = (hash + files.keySet()).getBytes(StandardCharsets.UTF_8);
    String whole = hashOf(Stream.concat(Stream.of(names), files.values().stream()));
    return shared(whole, spark, () -> new ModelVersion(whole, this, files, spark));
  }

  private static ModelVersion shared(
      String hash, SparkContext spark, Supplier<ModelVersion> maker) {
    synchronized (IN_USE) {
      IN_USE.values().removeIf(version -> version.refersTo(null));
      ModelVersion version = IN_USE.containsKey(hash) ? IN_USE.get(hash).get() : null;
      if (version == null || !version.application.equals(spark.applicationId())) {
        version = maker.get();
        IN_USE.put(hash, new WeakReference<>(version));
      }
      return version;
    }
  }

  private static Map<String, Broadcast<byte[]>> broadcast(
      Map<String, byte[]> files, SparkContext spark) {
    Map<String, Broadcast<byte[]>> sent = new TreeMap<>();
    files.forEach((name, bytes) -> sent.put(name, broadcast(bytes, spark)));
    return sent;
  }

  private static Broadcast<byte[]> broadcast(byte[] bytes, SparkContext spark) {
    return spark.broadcast(bytes, ClassTag.apply(byte[].class));
  }

  private static String hashOf(Stream<byte[]> files) {
    try {
      MessageDigest whole = MessageDigest.getInstance("SHA-256");
      MessageDigest part = MessageDigest.getInstance("SHA-256");
      files.forEach(bytes -> whole.update(part.digest(bytes)));
      return HexFormat.of().formatHex(whole.digest());
    } catch (NoSuchAlgorithmException e) {
      throw new IllegalStateException("every JVM has SHA-256", e);
    }
  }

  public String hash() {
    return hash;
  }

  public ModelSignature signature() {
    return facts.signature;
  }

  public boolean absentIsZero() {
    return facts.absentIsZero;
  }

  /** See {@link MissingValues}. */
  public Optional<Serializable> missingValue(String input) {
    return Optional.ofNullable(facts.missingValues.get(input));
  }

  public byte[] model() {
    return model.value();
  }

  public Set<String> attachedNames() {
    return attached.keySet();
  }

  public byte[] attached(String name) {
    return Objects.requireNonNull(attached.get(name)).value();
  }

  public void writeSideFiles(Path folder) throws IOException {
    for (var side : sideFiles.entrySet()) {
      Path file = folder.resolve(side.getKey());
      Files.createDirectories(file.getParent());
      Files.write(file, side.getValue().value());
    }
  }

  @Override
  public boolean equals(@Nullable Object other) {
    return other instanceof ModelVersion version && hash.equals(version.hash);
  }

  @Override
  public int hashCode() {
    return hash.hashCode();
  }
}
