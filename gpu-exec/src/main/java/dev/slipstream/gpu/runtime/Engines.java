package dev.slipstream.gpu.runtime;

import dev.slipstream.common.conf.GpuMode;
import dev.slipstream.common.conf.GpuPrecision;
import dev.slipstream.common.memory.MemoryBudget;
import dev.slipstream.gpu.kernels.KernelPlanner;
import dev.slipstream.gpu.kernels.KernelProgram;
import dev.slipstream.gpu.runtime.bucket.Buckets;
import dev.slipstream.gpu.runtime.bucket.Workload;
import dev.slipstream.gpu.runtime.device.Launching;
import dev.slipstream.model.engine.Engine;
import dev.slipstream.model.engine.HostMemory;
import dev.slipstream.model.engine.RowRules;
import dev.slipstream.model.engine.Tally;
import dev.slipstream.model.onnx.OnnxModel;
import dev.slipstream.model.tensor.Signature;
import dev.slipstream.model.tensor.Tensor;
import dev.slipstream.model.text.Encoder;
import dev.slipstream.model.text.TextEngine;
import dev.slipstream.model.text.Tokenizer;
import dev.slipstream.model.text.Trimming;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Path;
import java.util.List;
import java.util.OptionalLong;
import java.util.concurrent.Callable;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.BiFunction;
import java.util.function.LongSupplier;
import java.util.function.Supplier;

/** An executor's engines, and the devices that they run on. Any thread may use it. */
public final class Engines implements AutoCloseable {
  /** How many models stay loaded though no task uses them, and how many kernel programs. */
  static final int MAX_UNUSED = 8;

  /**
   * An executor's settings.
   *
   * @param memoryBytes the most to allocate on each device; by default 80% of what is free when the
   *     device is first used
   * @param mayTakeVisibleDevice whether to use the first device when Spark has assigned none
   * @param assignedAddresses the executor's devices, as ordinals or UUIDs
   * @param slotsPerModel how many batches of one model may be under way on one device
   */
  public record Options(
      GpuMode mode,
      OptionalLong memoryBytes,
      int cpuThreads,
      boolean mayTakeVisibleDevice,
      List<String> assignedAddresses,
      int slotsPerModel) {
    public Options {
      requirePositive("the bytes of GPU memory", memoryBytes.orElse(1));
      requirePositive("the CPU threads", cpuThreads);
      requirePositive("the slots for each model", slotsPerModel);
      assignedAddresses = List.copyOf(assignedAddresses);
    }

    private static void requirePositive(String what, long value) {
      if (value < 1) {
        throw new IllegalArgumentException(what + " must be at least 1, not " + value);
      }
    }
  }

  /**
   * A model to run.
   *
   * @param file called only to load the model, and to open it on the CPU
   */
  public record Source(String contentHash, GpuPrecision precision, Callable<Path> file) {}

  /** A task's engine, and its hold on what is behind that. */
  private record Handle(Engine engine, SharedCache<?, ?>.Lease lease) implements Engine {
    @Override
    public Pending submit(List<Tensor> inputs, Tally tally) {
      lease.requireOpen();
      return engine.submit(inputs, tally);
    }

    @Override
    public void close() {
      try (lease) {
        engine.close();
      }
    }
  }

  private final Options options;
  private final Runnable onStickyError;
  private final Launching launching;
  private final LongSupplier clockNanos;
  private final HostMemory host;
  private final Devices devices;
  private final SharedCache<Object, Model> models;
  private final SharedCache<Object, Tokenizer> tokenizers =
      new SharedCache<>(MAX_UNUSED, Tokenizer::close);
  private final SharedCache<Object, Workload> programs;
  private final AtomicBoolean stickyErrorReported = new AtomicBoolean();

  /**
   * Loads no native code.
   *
   * @param budget for pinned buffers and ONNX Runtime
   * @param onStickyError run once, on a task's thread, when work that may not move to the CPU meets
   *     an error from which only a new process recovers
   */
  public Engines(Options options, MemoryBudget budget, Runnable onStickyError) {
    this(options, budget, onStickyError, Launching.REPLAY, System::nanoTime);
  }

  Engines(
      Options options,
      MemoryBudget budget,
      Runnable onStickyError,
      Launching launching,
      LongSupplier clockNanos) {
    this.options = options;
    this.onStickyError = onStickyError;
    this.launching = launching;
    this.clockNanos = clockNanos;
    this.host = new HostMemory(budget, this::evictOne);
    this.devices = new Devices(options, host, clockNanos);
    this.models = new SharedCache<>(MAX_UNUSED, this::unload);
    this.programs = new SharedCache<>(MAX_UNUSED, devices::unload);
  }

  /**
   * A handle that one task uses and closes. Closing it gives up the batches still under way.
   *
   * @param taskAddresses the task's devices, as ordinals or UUIDs; possibly none
   */
  public Engine forModel(Source source, List<String> taskAddresses) {
    return open(source, source.contentHash, taskAddresses, (cpu, model) -> cpu);
  }

  /** In fp32. */
  public Engine forModel(String contentHash, Callable<Path> localFile, List<String> taskAddresses) {
    return forModel(new Source(contentHash, GpuPrecision.FP32, localFile), taskAddresses);
  }

  /**
   * Like {@link #forModel}, from texts to embeddings.
   *
   * @param source whose hash covers the tokenizer too, and whose file is a {@link PooledModel}
   */
  public Engine forText(
      Source source, Encoder encoder, Supplier<byte[]> tokenizer, List<String> taskAddresses) {
    Object content = List.of(source.contentHash, encoder);
    SharedCache<Object, Tokenizer>.Lease lease =
        tokenizers.lease(
            content,
            () -> {
              try {
                return Tokenizer.open(tokenizer.get(), encoder);
              } catch (IOException e) {
                throw new UncheckedIOException(e.getMessage(), e);
              }
            });
    try {
      Engine model =
          open(
              source,
              content,
              taskAddresses,
              (cpu, onnx) -> Trimming.around(RowRules.around(cpu, onnx), encoder));
      return new Handle(new TextEngine(lease.value(), encoder, model), lease);
    } catch (RuntimeException e) {
      lease.close();
      throw e;
    }
  }

  private Engine open(
      Source source,
      Object content,
      List<String> taskAddresses,
      BiFunction<Engine, OnnxModel, Engine> onCpu) {
    SharedCache<Object, Model>.Lease lease =
        models.lease(
            List.of(content, source.precision),
            () -> Model.load(source.contentHash, source.precision, source.file, clockNanos));
    try {
      Model model = lease.value();
      Workload workload = model.workload();
      Engine gpu = new GpuEngine(devices, workload, taskAddresses, launching);
      Engine engine =
          options.mode() == GpuMode.REQUIRED
              ? gpuOnly(gpu, "spark.slipstream.gpu.mode is required, but " + workload)
              : new FallbackEngine(
                  workload,
                  gpu,
                  onCpu.apply(model.cpu(source.file, options.cpuThreads(), host), model.onnx()));
      return new Handle(RowRules.around(engine, model.onnx()), lease);
    } catch (RuntimeException e) {
      lease.close();
      throw e;
    }
  }

  /** Like {@link #forModel}, for kernels, which never move to the CPU. */
  public Engine forKernels(KernelProgram program, List<String> taskAddresses) {
    return forProgram(
        program, program.signature(), () -> new KernelPlanner(program), taskAddresses);
  }

  /** Runs any program, on the GPU only. Equal keys share one, and the key's text is its name. */
  Engine forProgram(
      Object key, Signature signature, Buckets.Source source, List<String> taskAddresses) {
    List<String> addresses = List.copyOf(taskAddresses);
    SharedCache<Object, Workload>.Lease lease =
        programs.lease(key, () -> new Workload(key.toString(), signature, source, clockNanos));
    Engine gpu = new GpuEngine(devices, lease.value(), addresses, launching);
    return new Handle(gpuOnly(gpu, lease.value().toString()), lease);
  }

  /** What counts against the budgets of all devices. */
  long usedDeviceBytes() {
    return devices.usedBytes();
  }

  /** What a task still uses is freed when that task closes its handle. */
  @Override
  public void close() {
    try (devices;
        programs;
        tokenizers) {
      models.close();
    }
  }

  private Engine gpuOnly(Engine gpu, String subject) {
    return new GpuOnlyEngine(gpu, subject + " cannot run on a GPU", this::reportStickyError);
  }

  private void reportStickyError() {
    if (!stickyErrorReported.getAndSet(true)) {
      onStickyError.run();
    }
  }

  /**
   * A running task loses its slots only where the alternative is to fail. Otherwise two chained
   * models would take each other's for every batch, to keep to a limit that is a guess.
   */
  private boolean evictOne() {
    return models.evictUnused()
        || programs.evictUnused()
        || (host.budget().isStrict() && devices.evictSlot());
  }

  private void unload(Model model) {
    try (model) {
      devices.unload(model.workload());
    }
  }
}
