package dev.slipstream.model.cpu.ort;

import ai.onnxruntime.OnnxTensor;
import ai.onnxruntime.OrtEnvironment;
import ai.onnxruntime.OrtException;
import ai.onnxruntime.OrtSession;
import dev.slipstream.common.memory.MemoryBudget;
import dev.slipstream.model.cpu.CpuSession;
import dev.slipstream.model.engine.EngineMetrics;
import dev.slipstream.model.engine.EvictingMemoryBudget;
import dev.slipstream.model.onnx.ModelException;
import dev.slipstream.model.onnx.OnnxModel;
import dev.slipstream.model.tensor.ElementType;
import dev.slipstream.model.tensor.ModelPort;
import dev.slipstream.model.tensor.ModelSignature;
import dev.slipstream.model.tensor.Shape;
import dev.slipstream.model.tensor.Tensor;
import java.io.IOException;
import java.nio.FloatBuffer;
import java.nio.file.Path;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.locks.ReadWriteLock;
import java.util.concurrent.locks.ReentrantReadWriteLock;
import java.util.function.Consumer;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * One session of ONNX Runtime. Any thread may use it; closing waits for the batches under way. It
 * closes itself when a batch passes the budget, as nothing else returns what that batch took.
 */
public final class OrtEngine implements CpuSession {
  /** Constants are folded outside the arena, so all that folding may make is bounded here. */
  private static final long FOLDED_BYTES_FOR_ANY_MODEL = 64 << 20;

  private static final long FOLDED_BYTES_PER_BYTE = 64;

  private final Path file;
  private final ModelSignature signature;
  private final OrtEnvironment environment;
  private final SessionMemory memory;
  private final SessionArena arena;
  private final ReadWriteLock use = new ReentrantReadWriteLock();
  private volatile MemoryBudget.@Nullable ExceededException overBudget;
  private boolean closed;

  /** Runs {@code rewritten} in place of the file, if it is given. */
  public OrtEngine(
      Path file,
      byte @Nullable [] rewritten,
      OnnxModel model,
      int threads,
      EvictingMemoryBudget host)
      throws IOException, OrtException {
    this.file = file;
    signature = model.signature();
    environment = SharedOrtEnvironment.get().java();
    memory = new SessionMemory(host, file, model, threads);
    try (OrtSession.SessionOptions options = new OrtSession.SessionOptions()) {
      configure(options, file, model, threads);
      SessionArena.SessionMaker maker =
          () ->
              rewritten == null
                  ? environment.createSession(file.toString(), options)
                  : environment.createSession(rewritten, options);
      arena = SessionArena.open(SharedOrtEnvironment.get(), memory.arenaLimit(), maker);
    } catch (OrtException e) {
      try (memory) {
        memory.blameTheBudgetFor(e);
      }
      throw new ModelException(
          "ONNX Runtime cannot load the model " + file + ": " + e.getMessage(), e);
    } catch (RuntimeException | Error e) {
      memory.close();
      throw e;
    }
  }

  private static void configure(
      OrtSession.SessionOptions options, Path file, OnnxModel model, int threads)
      throws OrtException {
    // The pool has one thread fewer than this, and all callers share it.
    options.setIntraOpNumThreads(threads);
    options.setInterOpNumThreads(1);
    options.addConfigEntry("session.intra_op.allow_spinning", "0");
    options.addConfigEntry("session.use_env_allocators", "1");
    // A pattern is kept for each shape for ever, and needs a block of its own beside the others.
    options.setMemoryPatternOptimization(false);
    // These fused kernels are slower than their parts: the layer norm's four times.
    options.addConfigEntry(
        "optimization.disable_specified_optimizers",
        "LayerNormFusionL1;LayerNormFusionL2;BiasGeluFusion");
    // By its name or four of its bytes, a file could pass for a format that we have not checked.
    options.addConfigEntry("session.load_model_format", "ONNX");
    long foldedBytes = FOLDED_BYTES_FOR_ANY_MODEL + FOLDED_BYTES_PER_BYTE * model.bytes();
    options.addConfigEntry(
        "optimization.constant_folding_max_output_size_in_bytes",
        Long.toString(foldedBytes / Math.max(1, model.nodeCount())));
    options.addConfigEntry(
        "session.model_external_initializers_file_folder_path",
        file.toAbsolutePath().resolveSibling("").toString());
  }

  @Override
  public Pending submit(List<Tensor> inputs, EngineMetrics metrics) {
    if (inputs.size() != signature.inputs().size()) {
      throw new IllegalArgumentException(
          "the model %s takes %d inputs, not %d"
              .formatted(file, signature.inputs().size(), inputs.size()));
    }
    long start = System.nanoTime();
    List<Tensor> outputs =
        runWithinBudget(
            inputs,
            result -> signature.outputs().stream().map(port -> read(port, result)).toList());
    metrics.add(EngineMetrics.Stat.COMPUTE_NANOS, System.nanoTime() - start);
    metrics.add(EngineMetrics.Stat.BATCHES, 1);
    metrics.add(EngineMetrics.Stat.CPU_ROWS, inputs.get(0).rows());
    return () -> outputs;
  }

  @Override
  public void runInPlace(List<Tensor> inputs, Consumer<FloatBuffer> reader) {
    runWithinBudget(
        inputs,
        result -> {
          OnnxTensor output = (OnnxTensor) result.get(0);
          long bytes = output.getInfo().getNumElements() * output.getInfo().type.size;
          reader.accept(
              OrtCApi.GET_TENSOR_MUTABLE_DATA
                  .make(OrtCApi.handle(output))
                  .getByteBuffer(0, bytes)
                  .asFloatBuffer());
          return true;
        });
  }

  private <T> T runWithinBudget(List<Tensor> inputs, Function<OrtSession.Result, T> reader) {
    try {
      return runIfOpen(inputs, reader);
    } catch (MemoryBudget.ExceededException e) {
      overBudget = e;
      close();
      throw e;
    }
  }

  private <T> T runIfOpen(List<Tensor> inputs, Function<OrtSession.Result, T> reader) {
    use.readLock().lock();
    try {
      if (closed) {
        throw Objects.requireNonNullElseGet(
            overBudget,
            () -> new IllegalStateException("the engine of the model " + file + " is closed"));
      }
      return run(inputs, reader);
    } finally {
      use.readLock().unlock();
    }
  }

  private <T> T run(List<Tensor> inputs, Function<OrtSession.Result, T> reader) {
    long inputBytes = OrtInputTensors.bytesOf(inputs);
    try (OrtInputTensors inputTensors = new OrtInputTensors(environment)) {
      memory.addInputs(inputBytes);
      for (int i = 0; i < inputs.size(); i++) {
        inputTensors.add(signature.inputs().get(i).name(), inputs.get(i));
      }
      try (OrtSession.Result result =
          InterruptibleRun.of(arena.session(), inputTensors, memory.isFragmented())) {
        memory.measure(arena);
        return reader.apply(result);
      }
    } catch (OrtException e) {
      memory.measure(arena);
      memory.blameTheBudgetFor(e);
      throw new IllegalArgumentException(
          "the model %s failed on inputs of %s: %s".formatted(file, inputs, e.getMessage()), e);
    } finally {
      memory.removeInputs(inputBytes);
    }
  }

  private Tensor read(ModelPort port, OrtSession.Result result) {
    if (!(result.get(port.name()).orElse(null) instanceof OnnxTensor value)
        || !value.getInfo().type.name().equals(port.type().name())) {
      throw new IllegalArgumentException(
          "the output '%s' of the model %s is not the tensor of %s that it is declared as"
              .formatted(port.name(), file, port.type()));
    }
    Shape shape = Shape.of(value.getInfo().getShape());
    int keys = port.mapKeys().size();
    if (keys > 0 && (shape.rank() == 0 || shape.get(shape.rank() - 1) != keys)) {
      throw new IllegalArgumentException(
          "the ZipMap '%s' of the model %s has %d keys, but values of shape %s"
              .formatted(port.name(), file, keys, shape));
    }
    if (keys > 0 && shape.rank() == 1) {
      shape = Shape.of(1, keys);
    }
    if (port.type() == ElementType.STRING) {
      return Tensor.ofStrings(shape, Utf8Strings.read(value, Math.toIntExact(shape.elements())));
    }
    return shape.elements() == 0
        ? Tensor.zeros(port.type(), shape)
        : Tensor.of(port.type(), shape, value.getByteBuffer());
  }

  @Override
  public void close() {
    use.writeLock().lock();
    try (memory) {
      if (!closed) {
        closed = true;
        arena.close();
      }
    } catch (OrtException e) {
      // Not as a cause, which could reach a driver that cannot load it.
      throw new IllegalStateException("cannot close the session of the model " + file + ": " + e);
    } finally {
      use.writeLock().unlock();
    }
  }
}
