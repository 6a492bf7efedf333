package dev.slipstream.gpu.compiler.ir;

import dev.slipstream.model.tensor.ElementType;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** Collects the operations of one plan, in order. */
public final class OperationRecorder {
  /** Placing buffers takes time by the square of this. */
  private static final int MAX_OPERATIONS = 10_000;

  private final List<Operation> operations = new ArrayList<>();
  private final Map<IrBuffer, Operation> writers = new HashMap<>();
  private final IrBuffer errorFlag = IrBuffer.onDevice(ElementType.INT32, 1);
  private final WeightPool pool;

  public OperationRecorder(WeightPool pool) {
    this.pool = pool;
  }

  public WeightPool pool() {
    return pool;
  }

  public IrBuffer errorFlag() {
    return errorFlag;
  }

  /** An operation that makes no element is left out: CUDA has no empty launch. */
  public void add(Operation operation) {
    if (operation.outputs().get(0).count() > 0) {
      LoweringException.unless(
          operations.size() < MAX_OPERATIONS, "it takes over " + MAX_OPERATIONS + " operations");
      operations.add(operation);
      operation.outputs().forEach(output -> writers.put(output, operation));
    }
  }

  public @Nullable Operation writer(IrBuffer buffer) {
    return writers.get(buffer);
  }

  public List<Operation> operations() {
    return operations;
  }
}
