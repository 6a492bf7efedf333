package dev.slipstream.gpu.kernels;

import static dev.slipstream.gpu.kernels.ArgumentChecks.require;

import dev.slipstream.gpu.plan.UnsupportedModelException;
import dev.slipstream.model.tensor.ModelPort;
import dev.slipstream.model.tensor.Shape;
import java.util.HashSet;
import java.util.List;
import java.util.Set;

/** What can be known to be wrong with a program before it meets a GPU. */
final class ProgramValidator {
  private ProgramValidator() {}

  static void run(ProgramDefinition definition, Set<String> buffers) {
    require(!definition.signature().inputs().isEmpty(), "a kernel program needs an input");
    require(!definition.signature().outputs().isEmpty(), "a kernel program needs an output");
    require(!definition.launches().isEmpty(), "a kernel program needs a launch");
    Set<String> passed = new HashSet<>();
    for (Launch.Spec launch : definition.launches()) {
      String name = "the launch of " + launch.kernel();
      require(!launch.grid().isEmpty(), name + " has no grid");
      require(!launch.block().isEmpty(), name + " has no block");
      for (LaunchParameter parameter : launch.parameters()) {
        if (parameter instanceof LaunchParameter.Buffer buffer) {
          require(
              buffers.contains(buffer.name()),
              "%s passes '%s', but the buffers are %s"
                  .formatted(name, buffer.name(), buffers.stream().sorted().toList()));
          passed.add(buffer.name());
        }
      }
    }
    for (ModelPort output : definition.signature().outputs()) {
      require(
          passed.contains(output.name()), "no launch is passed the output '" + output.name() + "'");
    }
    requireFitsOneRow(definition);
  }

  private static void requireFitsOneRow(ProgramDefinition definition) {
    List<Shape> oneRow =
        definition.signature().inputs().stream().map(port -> port.shape().withRows(1)).toList();
    try {
      new KernelProgramAdapter(definition).plan(oneRow);
    } catch (UnsupportedModelException e) {
      throw new IllegalArgumentException(e.getMessage(), e);
    }
  }
}
