package dev.slipstream.gpu.exec;

import dev.slipstream.gpu.kernels.KernelProgram;
import dev.slipstream.gpu.tensor.Engine;
import java.nio.file.Path;
import java.util.List;
import java.util.OptionalLong;
import java.util.concurrent.Callable;

/** An executor's engines, and the devices that they run on. Any thread may use it. */
@SuppressWarnings("DoNotCallSuggester")
public final class Engines implements AutoCloseable {
  /** Whether models run on a GPU. */
  public enum Mode {
    AUTO,
    REQUIRED,
    OFF
  }

  /**
   * An executor's settings.
   *
   * @param memoryBytes the most to allocate on each device; by default a share of what is free
   * @param mayTakeVisibleDevice whether to use a device when Spark has assigned none
   * @param assignedAddresses the executor's devices, as ordinals or UUIDs
   * @param slotsPerModel how many batches of one model may be under way on one device
   */
  public record Options(
      Mode mode,
      OptionalLong memoryBytes,
      int cpuThreads,
      boolean mayTakeVisibleDevice,
      List<String> assignedAddresses,
      int slotsPerModel) {}

  /** Loads no native code. */
  public Engines(Options options, Runnable onStickyError) {}

  /** A handle that one task uses and closes. */
  public Engine forModel(String contentHash, Callable<Path> localFile, List<String> taskAddresses) {
    throw new UnsupportedOperationException("this build has no executor");
  }

  /** A handle that one task uses and closes. */
  public Engine forKernels(KernelProgram program, List<String> taskAddresses) {
    throw new UnsupportedOperationException("this build has no executor");
  }

  @Override
  public void close() {}
}
