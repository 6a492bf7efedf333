package dev.slipstream.gpu.kernels;

import dev.slipstream.gpu.plan.KernelArgument;
import dev.slipstream.gpu.plan.LaunchPlan;
import dev.slipstream.gpu.plan.LaunchStep;
import dev.slipstream.gpu.plan.UnsupportedModelException;
import dev.slipstream.model.tensor.ModelPort;
import dev.slipstream.model.tensor.Shape;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.OptionalLong;

/**
 * Places a kernel program's buffers in an arena and resolves its launches, for one number of rows.
 */
final class KernelLaunchPlanner {
  private static final int MAX_GRID_Y_AND_Z = 65_535;

  private final int rows;
  private final Map<String, KernelArgument.Pointer> buffers;
  private long arenaBytes;
  private OptionalLong errorFlag = OptionalLong.empty();

  private KernelLaunchPlanner(int rows, Map<String, KernelArgument.Pointer> constants) {
    this.rows = rows;
    this.buffers = new HashMap<>(constants);
  }

  static LaunchPlan plan(
      ProgramDefinition definition, Map<String, KernelArgument.Pointer> constants, int rows)
      throws UnsupportedModelException {
    KernelLaunchPlanner layout = new KernelLaunchPlanner(rows, constants);
    List<LaunchPlan.Binding> inputs =
        definition.signature().inputs().stream().map(layout::bind).toList();
    List<LaunchPlan.Binding> outputs =
        definition.signature().outputs().stream().map(layout::bind).toList();
    for (ProgramDefinition.Scratch scratch : definition.scratch()) {
      layout.place(scratch.name(), scratch.elements().at(rows) * scratch.type().bytes());
    }
    List<LaunchStep> steps = new ArrayList<>();
    for (Launch.Spec launch : definition.launches()) {
      steps.add(layout.resolve(launch));
    }
    return new LaunchPlan(layout.arenaBytes, inputs, outputs, List.copyOf(steps), layout.errorFlag);
  }

  private LaunchPlan.Binding bind(ModelPort column) {
    Shape shape = column.shape().withRows(rows);
    long offset = place(column.name(), shape.elements() * column.type().bytes());
    return new LaunchPlan.Binding(column.type(), shape, offset, List.of());
  }

  private long place(String name, long bytes) {
    long offset = reserve(bytes);
    buffers.put(name, new KernelArgument.InArena(offset));
    return offset;
  }

  private long reserve(long bytes) {
    long offset = arenaBytes;
    arenaBytes += (bytes + LaunchPlan.ALIGNMENT - 1) / LaunchPlan.ALIGNMENT * LaunchPlan.ALIGNMENT;
    return offset;
  }

  private LaunchStep resolve(Launch.Spec launch) throws UnsupportedModelException {
    int[] grid = {1, 1, 1};
    for (int axis = 0; axis < launch.grid().size(); axis++) {
      int limit = axis == 0 ? Integer.MAX_VALUE : MAX_GRID_Y_AND_Z;
      grid[axis] = evaluate(launch.grid().get(axis), limit, "the grid of " + launch.kernel());
    }
    int[] block = {1, 1, 1};
    for (int axis = 0; axis < launch.block().size(); axis++) {
      block[axis] = launch.block().get(axis);
    }
    List<KernelArgument> arguments = new ArrayList<>();
    for (LaunchParameter parameter : launch.parameters()) {
      arguments.add(argument(parameter, launch.kernel()));
    }
    return new LaunchStep.Kernel(
        launch.kernel(),
        new LaunchStep.Dimensions(grid[0], grid[1], grid[2]),
        new LaunchStep.Dimensions(block[0], block[1], block[2]),
        launch.sharedBytes(),
        List.copyOf(arguments));
  }

  private KernelArgument argument(LaunchParameter parameter, String kernel)
      throws UnsupportedModelException {
    if (parameter instanceof LaunchParameter.Buffer buffer) {
      return Objects.requireNonNull(buffers.get(buffer.name()));
    }
    if (parameter instanceof LaunchParameter.Literal literal) {
      return value(literal.bits(), literal.bytes());
    }
    if (parameter instanceof LaunchParameter.Counted counted) {
      int count = evaluate(counted.count(), Integer.MAX_VALUE, "a count passed to " + kernel);
      return value(count, Integer.BYTES);
    }
    if (errorFlag.isEmpty()) {
      errorFlag = OptionalLong.of(reserve(Integer.BYTES));
    }
    return new KernelArgument.InArena(errorFlag.getAsLong());
  }

  private int evaluate(Count count, int limit, String what) throws UnsupportedModelException {
    long value = count.at(rows);
    if (value > limit) {
      throw new UnsupportedModelException(
          what + " is " + value + " for a batch of " + rows + ", but may be at most " + limit);
    }
    return (int) value;
  }

  private static KernelArgument value(long bits, int bytes) {
    ByteBuffer buffer = ByteBuffer.allocate(Long.BYTES).order(ByteOrder.LITTLE_ENDIAN);
    return new KernelArgument.ByValue(buffer.putLong(0, bits).limit(bytes));
  }
}
