package dev.slipstream.gpu.cpu.ort;

import ai.onnxruntime.OnnxTensor;
import ai.onnxruntime.OrtEnvironment;
import ai.onnxruntime.OrtException;
import ai.onnxruntime.OrtSession;
import dev.slipstream.gpu.tensor.ElementType;
import dev.slipstream.gpu.tensor.Engine;
import dev.slipstream.gpu.tensor.Port;
import dev.slipstream.gpu.tensor.Shape;
import dev.slipstream.gpu.tensor.Signature;
import dev.slipstream.gpu.tensor.Tally;
import dev.slipstream.gpu.tensor.Tensor;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.locks.ReadWriteLock;
import java.util.concurrent.locks.ReentrantReadWriteLock;
import org.jspecify.annotations.Nullable;

/** One session of ONNX Runtime. Any thread may use it; closing waits for the batches under way. */
public final class OrtEngine implements Engine {
  private final Path file;
  private final Signature signature;
  private final OrtEnvironment environment;
  private final OrtSession session;
  private final ReadWriteLock use = new ReentrantReadWriteLock();
  private boolean closed;

  /** Runs {@code rewritten} in place of the file, if it is given. */
  public OrtEngine(Path file, byte @Nullable [] rewritten, Signature signature, int threads)
      throws IOException {
    this.file = file;
    this.signature = signature;
    try {
      environment = Environment.get();
      try (OrtSession.SessionOptions options = new OrtSession.SessionOptions()) {
        // The pool has one thread fewer than this, and all callers share it.
        options.setIntraOpNumThreads(threads);
        options.setInterOpNumThreads(1);
        options.addConfigEntry("session.intra_op.allow_spinning", "0");
        if (rewritten == null) {
          session = environment.createSession(file.toString(), options);
        } else {
          options.addConfigEntry(
              "session.model_external_initializers_file_folder_path",
              file.toAbsolutePath().resolveSibling("").toString());
          session = environment.createSession(rewritten, options);
        }
      }
    } catch (OrtException e) {
      throw new IOException(
          "ONNX Runtime cannot load the model " + file + ": " + e.getMessage(), e);
    }
  }

  @Override
  public Pending submit(List<Tensor> inputs, Tally tally) {
    if (inputs.size() != signature.inputs().size()) {
      throw new IllegalArgumentException(
          "the model %s takes %d inputs, not %d"
              .formatted(file, signature.inputs().size(), inputs.size()));
    }
    long start = System.nanoTime();
    List<Tensor> outputs = run(inputs);
    tally.add(Tally.Stat.COMPUTE_NANOS, System.nanoTime() - start);
    tally.add(Tally.Stat.BATCHES, 1);
    tally.add(Tally.Stat.CPU_ROWS, inputs.get(0).rows());
    return () -> outputs;
  }

  private List<Tensor> run(List<Tensor> inputs) {
    use.readLock().lock();
    try (Feed feed = new Feed(environment)) {
      if (closed) {
        throw new IllegalStateException("the engine of the model " + file + " is closed");
      }
      for (int i = 0; i < inputs.size(); i++) {
        feed.add(signature.inputs().get(i).name(), inputs.get(i));
      }
      try (OrtSession.Result result = session.run(feed.tensors())) {
        List<Tensor> outputs = new ArrayList<>();
        for (Port port : signature.outputs()) {
          outputs.add(read(port, (OnnxTensor) result.get(port.name()).orElseThrow()));
        }
        return outputs;
      }
    } catch (OrtException e) {
      throw new IllegalArgumentException(
          "the model %s failed on inputs of %s: %s".formatted(file, inputs, e.getMessage()), e);
    } finally {
      use.readLock().unlock();
    }
  }

  private Tensor read(Port port, OnnxTensor value) {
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
    try {
      if (!closed) {
        closed = true;
        session.close();
      }
    } catch (OrtException e) {
      throw new IllegalStateException("cannot close the session of the model " + file, e);
    } finally {
      use.writeLock().unlock();
    }
  }
}
