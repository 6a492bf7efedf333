package dev.slipstream.model.cpu;

import dev.slipstream.model.engine.BatchInvariantEngine;
import dev.slipstream.model.engine.EngineMetrics;
import dev.slipstream.model.engine.InferenceEngine;
import dev.slipstream.model.onnx.OnnxModel;
import dev.slipstream.model.tensor.ElementType;
import dev.slipstream.model.tensor.Shape;
import dev.slipstream.model.tensor.Tensor;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Path;
import java.util.EnumMap;
import java.util.List;
import java.util.Map;
import java.util.Random;

/** A model on the CPU, with and without the rules for rows, and what it has counted. */
public final class Scorer implements AutoCloseable {
  public static final Path EXPORTS = Path.of("src/test/resources/models");

  public final OnnxModel model;
  public final InferenceEngine bare;
  final InferenceEngine ruled;
  private final Map<EngineMetrics.Stat, Long> counts = new EnumMap<>(EngineMetrics.Stat.class);

  public Scorer(Path file) throws IOException {
    model = OnnxModel.load(file);
    bare = CpuEngine.open(file, model, 1);
    ruled = BatchInvariantEngine.around(bare, model);
  }

  public static Scorer ofExport(String name) throws IOException {
    return new Scorer(EXPORTS.resolve(name).resolve("model.onnx"));
  }

  static Tensor randomFloats(long seed, Shape shape) {
    Tensor tensor = Tensor.zeros(ElementType.FLOAT, shape);
    ByteBuffer bytes = tensor.bytes();
    new Random(seed).doubles(shape.elements(), -2, 2).forEach(x -> bytes.putFloat((float) x));
    return tensor;
  }

  public static float[] floats(Tensor tensor) {
    float[] values = new float[(int) tensor.shape().elements()];
    tensor.bytes().asFloatBuffer().get(values);
    return values;
  }

  public Tensor randomInput(int rows) {
    return randomFloats(rows, model.signature().inputs().get(0).shape().withRows(rows));
  }

  public List<Tensor> score(Tensor... inputs) {
    return ruled.submit(List.of(inputs), (stat, n) -> counts.merge(stat, n, Long::sum)).get();
  }

  public long count(EngineMetrics.Stat stat) {
    return counts.getOrDefault(stat, 0L);
  }

  @Override
  public void close() {
    ruled.close();
  }
}
