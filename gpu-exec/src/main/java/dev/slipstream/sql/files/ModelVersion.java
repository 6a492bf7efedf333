package dev.slipstream.sql.files;

import dev.slipstream.model.onnx.OnnxModel;
import dev.slipstream.model.onnx.SparseInputCheck;
import dev.slipstream.model.tensor.ModelSignature;
import java.io.IOException;
import java.io.Serializable;
import java.lang.ref.WeakReference;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.util.Arrays;
import java.util.HashMap;
import java.util.HexFormat;
import java.util.Map;
import java.util.Objects;
import java.util.TreeMap;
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

  private final String hash;
  private final ModelSignature signature;
  private final boolean absentIsZero;
  private final Broadcast<byte[]> model;
  private final TreeMap<String, Broadcast<byte[]>> sideFiles = new TreeMap<>();
  private final @Nullable Broadcast<byte[]> tokenizer;
  private final String application;

  private ModelVersion(
      String hash,
      OnnxModel parsed,
      byte[] bytes,
      Map<String, byte[]> sides,
      byte @Nullable [] tokens,
      SparkContext spark) {
    this.hash = hash;
    signature = parsed.signature();
    absentIsZero = SparseInputCheck.absentIsZero(parsed);
    application = spark.applicationId();
    ClassTag<byte[]> tag = ClassTag.apply(byte[].class);
    model = spark.broadcast(bytes, tag);
    tokenizer = tokens == null ? null : spark.broadcast(tokens, tag);
    sides.forEach((name, side) -> sideFiles.put(name, spark.broadcast(side, tag)));
  }

  /** Reads the files each time: a time stamp is too coarse to tell that they have changed. */
  public static ModelVersion read(ModelFiles files, byte @Nullable [] tokenizer, SparkContext spark)
      throws IOException {
    byte[] bytes = files.readModel();
    OnnxModel parsed = OnnxModel.parse(bytes);
    Map<String, byte[]> sides = new TreeMap<>();
    for (String name : parsed.sideFiles()) {
      sides.put(name, files.readSideFile(name));
    }
    if (!sides.isEmpty() && !Arrays.equals(bytes, files.readModel())) {
      throw new IOException("it changed while its side files were read");
    }
    Stream<byte[]> weights = Stream.concat(Stream.of(bytes), sides.values().stream());
    String hash = hashOf(Stream.concat(weights, Stream.ofNullable(tokenizer)));
    synchronized (IN_USE) {
      IN_USE.values().removeIf(version -> version.refersTo(null));
      ModelVersion version = IN_USE.containsKey(hash) ? IN_USE.get(hash).get() : null;
      if (version == null || !version.application.equals(spark.applicationId())) {
        version = new ModelVersion(hash, parsed, bytes, sides, tokenizer, spark);
        IN_USE.put(hash, new WeakReference<>(version));
      }
      return version;
    }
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
    return signature;
  }

  public boolean absentIsZero() {
    return absentIsZero;
  }

  public byte[] model() {
    return model.value();
  }

  public byte[] tokenizer() {
    return Objects.requireNonNull(tokenizer).value();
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
