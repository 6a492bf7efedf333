package dev.slipstream.gpu.runtime;

import dev.slipstream.common.conf.GpuMode;
import dev.slipstream.common.conf.GpuPrecision;
import dev.slipstream.common.memory.MemoryBudget;
import dev.slipstream.gpu.compiler.OnnxProgram;
import dev.slipstream.gpu.kernels.KernelProgram;
import dev.slipstream.gpu.kernels.KernelProgramAdapter;
import dev.slipstream.gpu.runtime.bucket.BucketPlanCache.ProgramSource;
import dev.slipstream.gpu.runtime.bucket.GpuWorkload;
import dev.slipstream.gpu.runtime.device.LaunchMode;
import dev.slipstream.model.cpu.CpuEngine;
import dev.slipstream.model.cpu.CpuSession;
import dev.slipstream.model.engine.BatchInvariantEngine;
import dev.slipstream.model.engine.EngineMetrics;
import dev.slipstream.model.engine.EvictingMemoryBudget;
import dev.slipstream.model.engine.InferenceEngine;
import dev.slipstream.model.onnx.OnnxModel;
import dev.slipstream.model.tensor.ModelSignature;
import dev.slipstream.model.tensor.Tensor;
import dev.slipstream.model.text.EncoderConfig;
import dev.slipstream.model.text.PaddingTrimmingEngine;
import dev.slipstream.model.text.TextEngine;
import dev.slipstream.model.text.Tokenizer;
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
public final class EngineRegistry implements AutoCloseable {
  /** How many models stay loaded though no task uses them, and how many kernel programs. */
  static final int MAX_UNUSED = 8;

  private static final String GPU_REQUIRED = "spark.slipstream.gpu.mode is required, but ";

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
  public record ModelSource(String contentHash, GpuPrecision precision, Callable<Path> file) {}

  /** A task's engine, and its hold on what is behind that. */
  private record Handle(InferenceEngine engine, SharedCache<?, ?>.Lease lease)
      implements InferenceEngine {
    @Override
    public Pending submit(List<Tensor> inputs, EngineMetrics metrics) {
      lease.requireOpen();
      return engine.submit(inputs, metrics);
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
  private final LaunchMode launchMode;
  private final LongSupplier clockNanos;
  private final EvictingMemoryBudget host;
  private final DeviceRegistry devices;
  private final SharedCache<Object, SharedModel> models;
  private final SharedCache<Object, Tokenizer> tokenizers =
      new SharedCache<>(MAX_UNUSED, Tokenizer::close);
  private final SharedCache<Object, GpuWorkload> programs;
  private final SharedCache<Object, GpuWorkload> unshared;
  private final AtomicBoolean stickyErrorReported = new AtomicBoolean();

  /**
   * Loads no native code.
   *
   * @param budget for pinned buffers and ONNX Runtime
   * @param onStickyError run once, on a task's thread, when work that may not move to the CPU meets
   *     an error from which only a new process recovers
   */
  public EngineRegistry(Options options, MemoryBudget budget, Runnable onStickyError) {
    this(options, budget, onStickyError, LaunchMode.REPLAY, System::nanoTime);
  }

  EngineRegistry(
      Options options,
      MemoryBudget budget,
      Runnable onStickyError,
      LaunchMode launchMode,
      LongSupplier clockNanos) {
    this.options = options;
    this.onStickyError = onStickyError;
    this.launchMode = launchMode;
    this.clockNanos = clockNanos;
    this.host = new EvictingMemoryBudget(budget, this::evictOne);
    this.devices = new DeviceRegistry(options, host, clockNanos);
    this.models = new SharedCache<>(MAX_UNUSED, this::unload);
    this.programs = new SharedCache<>(MAX_UNUSED, devices::unload);
    this.unshared = new SharedCache<>(0, devices::unload);
  }

  /**
   * A handle that one task uses and closes. Closing it gives up the batches still under way.
   *
   * @param taskAddresses the task's devices, as ordinals or UUIDs; possibly none
   */
  public InferenceEngine forModel(ModelSource source, List<String> taskAddresses) {
    return open(source, source.contentHash, taskAddresses, (cpu, model) -> cpu);
  }

  /** In fp32. */
  public InferenceEngine forModel(
      String contentHash, Callable<Path> localFile, List<String> taskAddresses) {
    return forModel(new ModelSource(contentHash, GpuPrecision.FP32, localFile), taskAddresses);
  }

  /**
   * Like {@link #forModel}, from texts to the outputs of the encoder's head.
   *
   * @param source whose hash covers the attached files too, and whose file is written by {@link
   *     EncoderConfig#writeModel}
   */
  public InferenceEngine forText(
      ModelSource source,
      EncoderConfig encoder,
      Supplier<byte[]> tokenizer,
      List<String> taskAddresses) {
    // Calls that differ only in their prompts or lengths share the weights.
    Object content = List.of(source.contentHash, encoder.head());
    SharedCache<Object, Tokenizer>.Lease lease =
        tokenizers.lease(
            List.of(source.contentHash, encoder.tokens()),
            () -> {
              try {
                return Tokenizer.open(tokenizer.get(), encoder.tokens());
              } catch (IOException e) {
                throw new UncheckedIOException(e.getMessage(), e);
              }
            });
    try {
      BiFunction<InferenceEngine, OnnxModel, InferenceEngine> onCpu =
          (cpu, onnx) ->
              PaddingTrimmingEngine.around(BatchInvariantEngine.around(cpu, onnx), encoder);
      InferenceEngine model = open(source, content, taskAddresses, onCpu);
      return new Handle(new TextEngine(lease.value(), encoder, model, options.cpuThreads()), lease);
    } catch (RuntimeException e) {
      lease.close();
      throw e;
    }
  }

  private InferenceEngine open(
      ModelSource source,
      Object content,
      List<String> taskAddresses,
      BiFunction<InferenceEngine, OnnxModel, InferenceEngine> onCpu) {
    SharedCache<Object, SharedModel>.Lease lease =
        models.lease(
            List.of(content, source.precision),
            () -> SharedModel.load(source.contentHash, source.precision, source.file, clockNanos));
    try {
      SharedModel model = lease.value();
      GpuWorkload workload = model.workload();
      InferenceEngine gpu = new GpuEngine(devices, workload, taskAddresses, launchMode);
      InferenceEngine engine =
          options.mode() == GpuMode.REQUIRED
              ? gpuOnly(gpu, GPU_REQUIRED + workload)
              : new FallbackEngine(
                  workload,
                  gpu,
                  onCpu.apply(model.cpu(source.file, options.cpuThreads(), host), model.onnx()));
      return new Handle(BatchInvariantEngine.around(engine, model.onnx()), lease);
    } catch (RuntimeException e) {
      lease.close();
      throw e;
    }
  }

  /** Like {@link #forModel}, for kernels, which never move to the CPU. */
  public InferenceEngine forKernels(KernelProgram program, List<String> taskAddresses) {
    return forProgram(
        program, program.signature(), () -> new KernelProgramAdapter(program), taskAddresses);
  }

  /** Runs any program, on the GPU only. Equal keys share one, and the key's text is its name. */
  InferenceEngine forProgram(
      Object key, ModelSignature signature, ProgramSource source, List<String> taskAddresses) {
    List<String> addresses = List.copyOf(taskAddresses);
    SharedCache<Object, GpuWorkload>.Lease lease =
        programs.lease(key, () -> new GpuWorkload(key.toString(), signature, source, clockNanos));
    InferenceEngine gpu = new GpuEngine(devices, lease.value(), addresses, launchMode);
    return new Handle(gpuOnly(gpu, lease.value().toString()), lease);
  }

  /** A session for one task alone, of a model that Slipstream has written itself. */
  public CpuSession onCpuForOneTask(String name, byte[] model) throws IOException {
    return CpuEngine.open(name, model, options.cpuThreads(), host);
  }

  /**
   * The same on the GPU, in fp32. Closing it frees the model's weights. Unless a GPU is required,
   * its batches throw {@link GpuException} where another engine would turn to the CPU.
   */
  public InferenceEngine onGpuForOneTask(
      String name, ModelSignature signature, Supplier<byte[]> model, List<String> taskAddresses) {
    ProgramSource program =
        () -> {
          try {
            return OnnxProgram.of(OnnxModel.parse(model.get()));
          } catch (IOException e) {
            throw new UncheckedIOException(e);
          }
        };
    SharedCache<Object, GpuWorkload>.Lease lease =
        unshared.lease(new Object(), () -> new GpuWorkload(name, signature, program, clockNanos));
    InferenceEngine gpu = new GpuEngine(devices, lease.value(), taskAddresses, launchMode);
    return new Handle(
        options.mode() == GpuMode.REQUIRED ? gpuOnly(gpu, GPU_REQUIRED + name) : gpu, lease);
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
        unshared;
        tokenizers) {
      models.close();
    }
  }

  private InferenceEngine gpuOnly(InferenceEngine gpu, String subject) {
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

  private void unload(SharedModel model) {
    try (model) {
      devices.unload(model.workload());
    }
  }
}
