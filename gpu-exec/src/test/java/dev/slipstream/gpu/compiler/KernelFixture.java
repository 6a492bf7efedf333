package dev.slipstream.gpu.compiler;

import dev.slipstream.common.conf.GpuPrecision;
import dev.slipstream.gpu.cuda.TestGpu;
import dev.slipstream.gpu.plan.LaunchPlan;
import dev.slipstream.model.onnx.ModelWriter;
import dev.slipstream.model.onnx.OnnxModel;
import dev.slipstream.model.tensor.Tensor;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Random;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.api.io.TempDir;

/** A model that a test writes, and whose plan is held to ONNX Runtime's answers. */
@ExtendWith(TestGpu.class)
abstract class KernelFixture {
  ModelWriter model = new ModelWriter(20);
  final List<Tensor> inputs = new ArrayList<>();
  Random random = new Random(1);
  @TempDir Path folder;

  static double tolerance(GpuPrecision precision) {
    return precision == GpuPrecision.FP32 ? 1e-4 : 5e-3;
  }

  String input(Tensor tensor) {
    inputs.add(tensor);
    return model.input(tensor.type(), tensor.shape());
  }

  String weights(double size, long... dimensions) {
    return model.constant(TestTensors.random(random, size, dimensions));
  }

  String number(double value) {
    return model.constant(TestTensors.scalar(value));
  }

  String transpose(String x, Integer... order) {
    return model.node("Transpose", Map.of("perm", List.of(order)), x);
  }

  /** Returns the kernels. */
  List<String> check(GpuPrecision precision, double tolerance) throws Exception {
    Path file = Files.write(folder.resolve("model.onnx"), model.bytes());
    LaunchPlan plan =
        OnnxProgram.of(OnnxModel.load(file), precision)
            .plan(inputs.stream().map(Tensor::shape).toList());
    try (PlanRunner runner = new PlanRunner()) {
      runner.check(plan, inputs, RecordedAnswers.of(file, inputs), tolerance, model);
    }
    return OnnxProgramTest.kernels(plan);
  }

  int oneOf(int... choices) {
    return choices[random.nextInt(choices.length)];
  }
}
