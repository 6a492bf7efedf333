package dev.slipstream.gpu.cpu;

import dev.slipstream.gpu.onnx.OnnxModel;
import dev.slipstream.gpu.tensor.Engine;
import dev.slipstream.gpu.tensor.Signature;
import java.io.IOException;
import java.lang.reflect.InvocationTargetException;
import java.nio.file.Path;
import java.util.Objects;

/** Opens models with ONNX Runtime, which the first call loads. */
public final class CpuEngine {
  private static final String SESSION_CLASS = OrtClassLoader.BRIDGE_PACKAGE + "OrtEngine";

  private CpuEngine() {}

  /**
   * Opens one session, for all tasks to share. A batch runs within {@link Engine#submit}.
   *
   * @param file what {@code model} was read from. Its side files are mapped into memory, so they
   *     must not change while the engine is open.
   * @param threads the most that work on one batch, the caller's included
   */
  public static Engine open(Path file, OnnxModel model, int threads) throws IOException {
    if (threads < 1) {
      throw new IllegalArgumentException("a model needs at least one thread, not " + threads);
    }
    Signature signature = model.signature();
    byte[] rewritten = ZipMaps.remove(file, model).orElse(null);
    try {
      return OrtClassLoader.shared()
          .loadClass(SESSION_CLASS)
          .asSubclass(Engine.class)
          .getConstructor(Path.class, byte[].class, Signature.class, int.class)
          .newInstance(file, rewritten, signature, threads);
    } catch (InvocationTargetException e) {
      if (e.getCause() instanceof IOException refusal) {
        throw refusal;
      }
      throw cannotStart(Objects.requireNonNullElse(e.getCause(), e));
    } catch (ReflectiveOperationException | LinkageError e) {
      throw cannotStart(e);
    }
  }

  private static IOException cannotStart(Throwable failure) {
    Throwable cause = failure;
    while (cause.getCause() != null) {
      cause = cause.getCause();
    }
    return new IOException(
        "ONNX Runtime, which unpacks its library in %s, cannot start on %s %s: %s"
            .formatted(
                System.getProperty("java.io.tmpdir"),
                System.getProperty("os.name"),
                System.getProperty("os.arch"),
                cause),
        failure);
  }
}
