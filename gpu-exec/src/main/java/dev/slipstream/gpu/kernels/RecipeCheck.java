package dev.slipstream.gpu.kernels;

import dev.slipstream.gpu.plan.UnsupportedModelException;
import dev.slipstream.model.tensor.Port;
import java.util.HashSet;
import java.util.Set;

/** What can be known to be wrong with a program before it meets a GPU. */
final class RecipeCheck {
  private RecipeCheck() {}

  static void run(Recipe recipe, Set<String> buffers) {
    Checks.require(!recipe.signature().inputs().isEmpty(), "a kernel program needs an input");
    Checks.require(!recipe.signature().outputs().isEmpty(), "a kernel program needs an output");
    Checks.require(!recipe.launches().isEmpty(), "a kernel program needs a launch");
    Set<String> passed = new HashSet<>();
    for (Launch.Spec launch : recipe.launches()) {
      String name = "the launch of " + launch.kernel();
      Checks.require(!launch.grid().isEmpty(), name + " has no grid");
      Checks.require(!launch.block().isEmpty(), name + " has no block");
      for (Parameter parameter : launch.parameters()) {
        if (parameter instanceof Parameter.Buffer buffer) {
          Checks.require(
              buffers.contains(buffer.name()),
              "%s passes '%s', but the buffers are %s"
                  .formatted(name, buffer.name(), buffers.stream().sorted().toList()));
          passed.add(buffer.name());
        }
      }
    }
    for (Port output : recipe.signature().outputs()) {
      Checks.require(
          passed.contains(output.name()), "no launch is passed the output '" + output.name() + "'");
    }
    requireFitsOneRow(recipe);
  }

  private static void requireFitsOneRow(Recipe recipe) {
    try {
      new KernelPlanner(recipe)
          .plan(
              recipe.signature().inputs().stream().map(port -> port.shape().withRows(1)).toList());
    } catch (UnsupportedModelException e) {
      throw new IllegalArgumentException(e.getMessage(), e);
    }
  }
}
