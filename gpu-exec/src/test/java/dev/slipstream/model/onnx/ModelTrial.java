package dev.slipstream.model.onnx;

import static org.assertj.core.api.Assertions.assertThat;

import dev.slipstream.common.memory.MemoryBudget;
import dev.slipstream.gpu.compiler.OnnxProgram;
import dev.slipstream.gpu.plan.UnsupportedModelException;
import dev.slipstream.model.cpu.CpuEngine;
import dev.slipstream.model.engine.BatchInvariantEngine;
import dev.slipstream.model.engine.EngineMetrics;
import dev.slipstream.model.engine.EvictingMemoryBudget;
import dev.slipstream.model.engine.InferenceEngine;
import dev.slipstream.model.ports.AdaptedModel;
import dev.slipstream.model.ports.MissingValues;
import dev.slipstream.model.tensor.ElementType;
import dev.slipstream.model.tensor.ModelPort;
import dev.slipstream.model.tensor.Shape;
import dev.slipstream.model.tensor.Tensor;
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.EnumSet;
import java.util.List;
import java.util.Set;

/** Takes a file through all that reads a model. Each step may refuse it only in its own way. */
final class ModelTrial {
  private static final long BUDGET_BYTES = 32 << 20;
  private static final long MAX_INPUT_ELEMENTS = 1 << 16;
  private static final long ROWS = 3;

  /** All that a step allocates on the heap, garbage included. */
  private static final long MAX_HEAP_BYTES = 512 << 20;

  /** How far a file got. */
  enum Reached {
    REFUSED,
    READ,
    PLANNED,
    LOADED,
    RAN
  }

  private ModelTrial() {}

  static Set<Reached> of(Path original) throws IOException {
    var threads = (com.sun.management.ThreadMXBean) ManagementFactory.getThreadMXBean();
    long before = threads.getCurrentThreadAllocatedBytes();
    MemoryBudget budget = new MemoryBudget(BUDGET_BYTES, true, bytes -> "raise it");
    Set<Reached> reached = EnumSet.noneOf(Reached.class);
    try {
      AdaptedModel adapted = AdaptedModel.of(Files.readAllBytes(original));
      MissingValues.of(adapted.parsed());
      Path file = Files.write(original.resolveSibling("adapted.onnx"), adapted.bytes());
      OnnxModel model = OnnxModel.load(file);
      reached.add(Reached.READ);
      List<Shape> shapes = model.signature().inputs().stream().map(ModelTrial::shapeOf).toList();
      if (plans(model, shapes)) {
        reached.add(Reached.PLANNED);
      }
      try (InferenceEngine session =
          CpuEngine.open(file, model, 1, new EvictingMemoryBudget(budget, () -> false))) {
        reached.add(Reached.LOADED);
        if (shapes.stream().allMatch(ModelTrial::isSmall)) {
          BatchInvariantEngine.around(session, model)
              .submit(inputsOf(model), EngineMetrics.NONE)
              .get();
          reached.add(Reached.RAN);
        }
      }
    } catch (ModelException | MemoryBudget.ExceededException | IllegalArgumentException e) {
      assertThat(e)
          .hasMessageFindingMatch(
              "the model|attribute .* of|ONNX model|the tensor|side file|limit");
      reached.add(Reached.REFUSED);
    }
    assertThat(budget.freeBytes()).isEqualTo(BUDGET_BYTES);
    assertThat(threads.getCurrentThreadAllocatedBytes() - before).isLessThan(MAX_HEAP_BYTES);
    return reached;
  }

  private static boolean plans(OnnxModel model, List<Shape> shapes) {
    try {
      OnnxProgram.of(model).plan(shapes);
      return true;
    } catch (UnsupportedModelException e) {
      return false;
    } catch (IllegalArgumentException e) {
      throw new AssertionError("the planner must leave a model to the CPU, and not fail it", e);
    }
  }

  private static Shape shapeOf(ModelPort port) {
    return new Shape(
        port.shape().dimensions().stream().map(size -> size == Shape.ANY ? ROWS : size).toList());
  }

  private static boolean isSmall(Shape shape) {
    return shape.dimensions().stream()
            .mapToDouble(size -> (double) Math.max(1, size))
            .reduce(1, (a, b) -> a * b)
        <= MAX_INPUT_ELEMENTS;
  }

  private static List<Tensor> inputsOf(OnnxModel model) {
    List<Tensor> inputs = new ArrayList<>();
    for (ModelPort port : model.signature().inputs()) {
      Shape shape = shapeOf(port);
      inputs.add(
          port.type() == ElementType.STRING
              ? Tensor.ofStrings(shape, Collections.nCopies((int) shape.elements(), "a"))
              : Tensor.zeros(port.type(), shape));
    }
    return inputs;
  }
}
