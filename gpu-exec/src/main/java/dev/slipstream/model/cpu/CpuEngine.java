package dev.slipstream.model.cpu;

import dev.slipstream.common.memory.MemoryBudget;
import dev.slipstream.model.analysis.OrtCrashCheck;
import dev.slipstream.model.engine.EvictingMemoryBudget;
import dev.slipstream.model.engine.InferenceEngine;
import dev.slipstream.model.onnx.ModelException;
import dev.slipstream.model.onnx.OnnxModel;
import dev.slipstream.model.tensor.ModelPort;
import dev.slipstream.model.tensor.Shape;
import dev.slipstream.model.trees.TreeModel;
import dev.slipstream.natives.NativeLibraryFolder;
import java.io.IOException;
import java.lang.reflect.InvocationTargetException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** Opens models with ONNX Runtime, which the first call loads. */
public final class CpuEngine {
  private static final String SESSION_CLASS = OrtClassLoader.BRIDGE_PACKAGE + "OrtEngine";

  /** Ours are walked by one thread, and ONNX Runtime catches up with about this many. */
  private static final int MOST_THREADS_FOR_OUR_TREES = 4;

  private CpuEngine() {}

  /** A session that counts against no budget. */
  public static InferenceEngine open(Path file, OnnxModel model, int threads) throws IOException {
    return open(file, model, threads, EvictingMemoryBudget.unlimited());
  }

  /**
   * Opens one session, for all tasks to share. A batch runs within {@link InferenceEngine#submit}.
   *
   * @param file what {@code model} was read from. Its side files are mapped into memory, so they
   *     must not change while the engine is open.
   * @param threads the most that work on one batch, the caller's included
   * @throws MemoryBudget.ExceededException also from a batch, and the engine is then closed
   */
  public static InferenceEngine open(
      Path file, OnnxModel model, int threads, EvictingMemoryBudget host) throws IOException {
    if (threads < 1) {
      throw new IllegalArgumentException("a model needs at least one thread, not " + threads);
    }

    requireNoKnownCrash(file, model);
    Optional<TreeModel> trees =
        threads <= MOST_THREADS_FOR_OUR_TREES ? TreeModel.of(model) : Optional.empty();
    if (trees.isEmpty()) {
      byte[] rewritten =
          ZipMapRemover.applies(model)
              ? ZipMapRemover.remove(Files.readAllBytes(file), model)
              : null;
      return start(file, rewritten, model, threads, host);
    }
    byte[] bytes = trees.get().remainder(Files.readAllBytes(file));
    OnnxModel remainder = OnnxModel.parse(bytes);
    return trees
        .get()
        .before(start(file, ZipMapRemover.remove(bytes, remainder), remainder, threads, host));
  }

  /** The same for a model that Slipstream has written itself, and that has no file. */
  public static CpuSession open(String name, byte[] model, int threads, EvictingMemoryBudget host)
      throws IOException {
    return start(Path.of(name), model, OnnxModel.parse(model), threads, host);
  }

  private static CpuSession start(
      Path file,
      byte @Nullable [] rewritten,
      OnnxModel model,
      int threads,
      EvictingMemoryBudget host)
      throws IOException {
    try {
      return OrtClassLoader.shared()
          .loadClass(SESSION_CLASS)
          .asSubclass(CpuSession.class)
          .getConstructor(
              Path.class, byte[].class, OnnxModel.class, int.class, EvictingMemoryBudget.class)
          .newInstance(file, rewritten, model, threads, host);
    } catch (InvocationTargetException e) {
      if (e.getCause() instanceof IOException refusal) {
        throw refusal;
      }
      if (e.getCause() instanceof MemoryBudget.ExceededException refusal) {
        throw refusal;
      }
      throw cannotStart(Objects.requireNonNullElse(e.getCause(), e));
    } catch (ReflectiveOperationException | LinkageError e) {
      throw cannotStart(e);
    }
  }

  private static void requireNoKnownCrash(Path file, OnnxModel model) throws ModelException {
    List<Shape> inputs = model.signature().inputs().stream().map(ModelPort::shape).toList();
    Optional<String> fault = OrtCrashCheck.find(model.graph(), model.opset(), inputs);
    if (fault.isPresent()) {
      throw new ModelException("cannot load the model " + file + ": " + fault.get());
    }
  }

  private static IOException cannotStart(Throwable failure) {
    Throwable cause = failure;
    while (cause.getCause() != null) {
      cause = cause.getCause();
    }
    String platform = System.getProperty("os.name") + " " + System.getProperty("os.arch");
    return new IOException(
        "ONNX Runtime, which unpacks its library in %s, cannot start on %s: %s%s"
            .formatted(NativeLibraryFolder.inUse(), platform, cause, NativeLibraryFolder.ADVICE),
        failure);
  }
}
