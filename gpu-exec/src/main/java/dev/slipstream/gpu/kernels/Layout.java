package dev.slipstream.gpu.kernels;

import dev.slipstream.gpu.plan.Argument;
import dev.slipstream.gpu.plan.Plan;
import dev.slipstream.gpu.plan.Step;
import dev.slipstream.gpu.plan.UnsupportedModelException;
import dev.slipstream.model.tensor.Port;
import dev.slipstream.model.tensor.Shape;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.OptionalLong;

/** Places a recipe's buffers in an arena and resolves its launches, for one number of rows. */
final class Layout {
  private static final int MAX_GRID_Y_AND_Z = 65_535;

  private final int rows;
  private final Map<String, Argument.Pointer> buffers;
  private long arenaBytes;
  private OptionalLong errorFlag = OptionalLong.empty();

  private Layout(int rows, Map<String, Argument.Pointer> constants) {
    this.rows = rows;
    this.buffers = new HashMap<>(constants);
  }

  static Plan plan(Recipe recipe, Map<String, Argument.Pointer> constants, int rows)
      throws UnsupportedModelException {
    Layout layout = new Layout(rows, constants);
    List<Plan.Binding> inputs = recipe.signature().inputs().stream().map(layout::bind).toList();
    List<Plan.Binding> outputs = recipe.signature().outputs().stream().map(layout::bind).toList();
    for (Recipe.Scratch scratch : recipe.scratch()) {
      layout.place(scratch.name(), scratch.elements().at(rows) * scratch.type().bytes());
    }
    List<Step> steps = new ArrayList<>();
    for (Launch.Spec launch : recipe.launches()) {
      steps.add(layout.resolve(launch));
    }
    return new Plan(layout.arenaBytes, inputs, outputs, List.copyOf(steps), layout.errorFlag);
  }

  private Plan.Binding bind(Port column) {
    Shape shape = column.shape().withRows(rows);
    long offset = place(column.name(), shape.elements() * column.type().bytes());
    return new Plan.Binding(column.type(), shape, offset, List.of());
  }

  private long place(String name, long bytes) {
    long offset = reserve(bytes);
    buffers.put(name, new Argument.InArena(offset));
    return offset;
  }

  private long reserve(long bytes) {
    long offset = arenaBytes;
    arenaBytes += (bytes + Plan.ALIGNMENT - 1) / Plan.ALIGNMENT * Plan.ALIGNMENT;
    return offset;
  }

  private Step resolve(Launch.Spec launch) throws UnsupportedModelException {
    int[] grid = {1, 1, 1};
    for (int axis = 0; axis < launch.grid().size(); axis++) {
      int limit = axis == 0 ? Integer.MAX_VALUE : MAX_GRID_Y_AND_Z;
      grid[axis] = evaluate(launch.grid().get(axis), limit, "the grid of " + launch.kernel());
    }
    int[] block = {1, 1, 1};
    for (int axis = 0; axis < launch.block().size(); axis++) {
      block[axis] = launch.block().get(axis);
    }
    List<Argument> arguments = new ArrayList<>();
    for (Parameter parameter : launch.parameters()) {
      arguments.add(argument(parameter, launch.kernel()));
    }
    return new Step.Kernel(
        launch.kernel(),
        new Step.Extent(grid[0], grid[1], grid[2]),
        new Step.Extent(block[0], block[1], block[2]),
        launch.sharedBytes(),
        List.copyOf(arguments));
  }

  private Argument argument(Parameter parameter, String kernel) throws UnsupportedModelException {
    if (parameter instanceof Parameter.Buffer buffer) {
      return Objects.requireNonNull(buffers.get(buffer.name()));
    }
    if (parameter instanceof Parameter.Literal literal) {
      return value(literal.bits(), literal.bytes());
    }
    if (parameter instanceof Parameter.Counted counted) {
      return value(
          evaluate(counted.count(), Integer.MAX_VALUE, "a count passed to " + kernel),
          Integer.BYTES);
    }
    if (errorFlag.isEmpty()) {
      errorFlag = OptionalLong.of(reserve(Integer.BYTES));
    }
    return new Argument.InArena(errorFlag.getAsLong());
  }

  private int evaluate(Count count, int limit, String what) throws UnsupportedModelException {
    long value = count.at(rows);
    if (value > limit) {
      throw new UnsupportedModelException(
          what + " is " + value + " for a batch of " + rows + ", but may be at most " + limit);
    }
    return (int) value;
  }

  private static Argument value(long bits, int bytes) {
    ByteBuffer buffer = ByteBuffer.allocate(Long.BYTES).order(ByteOrder.LITTLE_ENDIAN);
    return new Argument.Value(buffer.putLong(0, bits).limit(bytes));
  }
}
