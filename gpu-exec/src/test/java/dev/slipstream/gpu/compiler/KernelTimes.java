package dev.slipstream.gpu.compiler;

import dev.slipstream.common.conf.GpuPrecision;
import dev.slipstream.gpu.cuda.TestGpu;
import dev.slipstream.gpu.plan.LaunchPlan;
import dev.slipstream.gpu.plan.LaunchStep;
import dev.slipstream.gpu.plan.UnsupportedModelException;
import dev.slipstream.model.onnx.OnnxModel;
import dev.slipstream.model.tensor.Tensor;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.DoubleSummaryStatistics;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;

/** A step of bin/gpu-check: where the benchmarks' models spend the card's time. */
public final class KernelTimes {
  private KernelTimes() {}

  /** Takes a scratch folder. */
  public static void main(String[] arguments) throws IOException, UnsupportedModelException {
    TestGpu.assumeAvailable();
    boolean emulated = TestGpu.isEmulated();
    System.out.println(
        "Microseconds a launch, repeated in a graph. Ours are the products' own kernels.");
    try (PlanRunner runner = new PlanRunner()) {
      BenchmarkNetwork network = new BenchmarkNetwork();
      for (int rows : emulated ? List.of(1) : List.of(1, 32, 256, 4096)) {
        List<Tensor> batch = List.of(network.randomRows(rows));
        print("The MLP", OnnxModel.parse(network.onnx()), GpuPrecision.FP32, batch, runner);
      }
      BenchmarkEncoder encoder = new BenchmarkEncoder();
      OnnxModel model =
          OnnxModel.load(
              encoder.writeTo(Files.createTempFile(Path.of(arguments[0]), "encoder", ".onnx")));
      for (GpuPrecision precision : GpuPrecision.values()) {
        for (int side : emulated ? List.of(2) : List.of(32, 128)) {
          print("The encoder", model, precision, encoder.randomTexts(side, side), runner);
        }
      }
    }
  }

  private static void print(
      String title, OnnxModel model, GpuPrecision precision, List<Tensor> batch, PlanRunner runner)
      throws UnsupportedModelException {
    LaunchPlan plan =
        OnnxProgram.of(model, precision).plan(batch.stream().map(Tensor::shape).toList());
    int repeats = TestGpu.isEmulated() ? 1 : 20;
    List<Double> ours = runner.time(plan, batch, false, repeats);
    List<Double> best = runner.hasBlas() ? runner.time(plan, batch, true, repeats) : ours;
    Map<String, DoubleSummaryStatistics> micros = new LinkedHashMap<>();
    Map<String, DoubleSummaryStatistics> ourMicros = new LinkedHashMap<>();
    for (int i = 0; i < best.size(); i++) {
      String name;
      if (plan.steps().get(i) instanceof LaunchStep.MatrixProduct p) {
        name =
            "%s %dx%dx%d"
                .formatted(runner.hasBlas() ? "cuBLAS" : p.ours().name(), p.m(), p.n(), p.k());
        ourMicros.computeIfAbsent(name, any -> new DoubleSummaryStatistics()).accept(ours.get(i));
      } else {
        name = ((LaunchStep.Kernel) plan.steps().get(i)).name();
      }
      micros.computeIfAbsent(name, any -> new DoubleSummaryStatistics()).accept(best.get(i));
    }
    double total = best.stream().mapToDouble(Double::doubleValue).sum();
    System.out.printf(
        Locale.ROOT,
        "%n%s on %s in %s: %.1f in all%n",
        title,
        batch.get(0).shape(),
        precision,
        total);
    micros.forEach(
        (name, times) ->
            System.out.printf(
                Locale.ROOT,
                "  %-40s %3d x %9.1f %5.1f%%%s%n",
                name,
                times.getCount(),
                times.getAverage(),
                100 * times.getSum() / total,
                ourMicros.containsKey(name)
                    ? String.format(Locale.ROOT, "   ours %9.1f", ourMicros.get(name).getAverage())
                    : ""));
  }
}
