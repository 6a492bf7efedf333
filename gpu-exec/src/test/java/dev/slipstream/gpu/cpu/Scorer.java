package dev.slipstream.gpu.cpu;

import dev.slipstream.gpu.onnx.OnnxModel;
import dev.slipstream.gpu.tensor.ElementType;
import dev.slipstream.gpu.tensor.Engine;
import dev.slipstream.gpu.tensor.Shape;
import dev.slipstream.gpu.tensor.Tally;
import dev.slipstream.gpu.tensor.Tensor;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Path;
import java.util.EnumMap;
import java.util.List;
import java.util.Map;
import java.util.Random;

/** A model on the CPU, with and without the rules for rows, and what it has counted. */
final class Scorer implements AutoCloseable {
  static final Path EXPORTS = Path.of("src/test/resources/models");

  final OnnxModel model;
  final Engine bare;
  final Engine ruled;
  private final Map<Tally.Stat, Long> counts = new EnumMap<>(Tally.Stat.class);

  Scorer(Path file) throws IOException {
    model = OnnxModel.load(file);
    bare = CpuEngine.open(file, model, 1);
    ruled = RowRules.around(bare, model);
  }

  static Scorer ofExport(String name) throws IOException {
    return new Scorer(EXPORTS.resolve(name).resolve("model.onnx"));
  }

  static Tensor randomFloats(long seed, Shape shape) {
    Tensor tensor = Tensor.zeros(ElementType.FLOAT, shape);
    ByteBuffer bytes = tensor.bytes();
    new Random(seed).doubles(shape.elements(), -2, 2).forEach(x -> bytes.putFloat((float) x));
    return tensor;
  }

  static float[] floats(Tensor tensor) {
    float[] values = new float[(int) tensor.shape().elements()];
    tensor.bytes().asFloatBuffer().get(values);
    return values;
  }

  Tensor randomInput(int rows) {
    return randomFloats(rows, model.signature().inputs().get(0).shape().withRows(rows));
  }

  List<Tensor> score(Tensor... inputs) {
    return ruled.submit(List.of(inputs), (stat, n) -> counts.merge(stat, n, Long::sum)).get();
  }

  long count(Tally.Stat stat) {
    return counts.getOrDefault(stat, 0L);
  }

  @Override
  public void close() {
    ruled.close();
  }
}
