package dev.slipstream.model.cpu;

import dev.slipstream.common.memory.MemoryBudget;
import dev.slipstream.model.analysis.Hazards;
import dev.slipstream.model.engine.Engine;
import dev.slipstream.model.engine.HostMemory;
import dev.slipstream.model.onnx.ModelException;
import dev.slipstream.model.onnx.OnnxModel;
import dev.slipstream.model.tensor.Port;
import dev.slipstream.model.tensor.Shape;
import dev.slipstream.natives.NativeFolder;
import java.io.IOException;
import java.lang.reflect.InvocationTargetException;
import java.nio.file.Path;
import java.util.List;
import java.util.Objects;
import java.util.Optional;

/** Opens models with ONNX Runtime, which the first call loads. */
public final class CpuEngine {
  private static final String SESSION_CLASS = OrtClassLoader.BRIDGE_PACKAGE + "OrtEngine";

  private CpuEngine() {}

  /** A session that counts against no budget. */
  public static Engine open(Path file, OnnxModel model, int threads) throws IOException {
    return open(file, model, threads, HostMemory.unlimited());
  }

  /**
   * Opens one session, for all tasks to share. A batch runs within {@link Engine#submit}.
   *
   * @param file what {@code model} was read from. Its side files are mapped into memory, so they
   *     must not change while the engine is open.
   * @param threads the most that work on one batch, the caller's included
   * @throws MemoryBudget.ExceededException also from a batch, and the engine is then closed
   */
  public static Engine open(Path file, OnnxModel model, int threads, HostMemory host)
      throws IOException {
    if (threads < 1) {
      throw new IllegalArgumentException("a model needs at least one thread, not " + threads);
    }

    requireNoHazard(file, model);
    byte[] rewritten = ZipMaps.remove(file, model).orElse(null);
    try {
      return OrtClassLoader.shared()
          .loadClass(SESSION_CLASS)
          .asSubclass(Engine.class)
          .getConstructor(Path.class, byte[].class, OnnxModel.class, int.class, HostMemory.class)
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

  private static void requireNoHazard(Path file, OnnxModel model) throws ModelException {
    List<Shape> inputs = model.signature().inputs().stream().map(Port::shape).toList();
    Optional<String> hazard =
        Hazards.find(model.graph(), model.opsets().getOrDefault("", 0L), inputs);
    if (hazard.isPresent()) {
      throw new ModelException("cannot load the model " + file + ": " + hazard.get());
    }
  }

  private static IOException cannotStart(Throwable failure) {
    Throwable cause = failure;
    while (cause.getCause() != null) {
      cause = cause.getCause();
    }
    return new IOException(
        "ONNX Runtime, which unpacks its library in %s, cannot start on %s %s: %s%s"
            .formatted(
                NativeFolder.inUse(),
                System.getProperty("os.name"),
                System.getProperty("os.arch"),
                cause,
                NativeFolder.ADVICE),
        failure);
  }
}
