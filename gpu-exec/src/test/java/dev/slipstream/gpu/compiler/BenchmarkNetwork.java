package dev.slipstream.gpu.compiler;

import dev.slipstream.model.onnx.ModelWriter;
import dev.slipstream.model.tensor.ElementType;
import dev.slipstream.model.tensor.Shape;
import dev.slipstream.model.tensor.Tensor;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Random;

/** The benchmark's 256-512-512-512-10 MLP with layer norm and GELU, and seeded weights. */
public final class BenchmarkNetwork {
  private static final int[] WIDTHS = {256, 512, 512, 512, 10};

  private final Random random = new Random(1);
  private final ModelWriter model = new ModelWriter(20);
  private final List<Tensor> parameters = new ArrayList<>();

  /** Writes the operators that PyTorch exports for it. */
  public BenchmarkNetwork() {
    String x = model.input(ElementType.FLOAT, Shape.of(Shape.ANY, WIDTHS[0]));
    for (int layer = 1; layer < WIDTHS.length; layer++) {
      int in = WIDTHS[layer - 1];
      int out = WIDTHS[layer];
      x =
          model.node(
              "Gemm",
              Map.of("transB", 1),
              x,
              parameter(2 / Math.sqrt(in), out, in),
              parameter(0.1, out));
      if (layer < WIDTHS.length - 1) {
        x =
            model.node(
                "Gelu",
                model.node("LayerNormalization", x, parameter(1.5, out), parameter(0.1, out)));
      }
    }
    model.output(x, ElementType.FLOAT);
  }

  private String parameter(double size, long... dimensions) {
    Tensor tensor = TestTensors.random(random, size, dimensions);
    parameters.add(tensor);
    return model.constant(tensor);
  }

  public byte[] onnx() {
    return model.bytes();
  }

  /** In the order of PyTorch's {@code parameters()}. */
  public List<Tensor> parameters() {
    return List.copyOf(parameters);
  }

  public Tensor randomRows(int rows) {
    return TestTensors.random(random, 1, rows, WIDTHS[0]);
  }
}
