package dev.slipstream.gpu.compiler.ir;

import dev.slipstream.model.tensor.ElementType;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** Collects the operations of one plan, in order. */
public final class OperationRecorder {
  /** Placing buffers takes time by the square of this. */
  private static final int MAX_OPERATIONS = 10_000;

  private final List<Operation> operations = new ArrayList<>();
  private final Map<IrBuffer, Operation> writers = new HashMap<>();
  private final Map<List<Object>, IrBuffer> typedResults = new HashMap<>();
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

  /**
   * What a buffer is a whole copy of: a broadcast, slice or transposition that need not be made.
   */
  public Optional<Operand> source(IrBuffer buffer) {
    return writer(buffer) instanceof Operation.Copy copy
            && new Operand(buffer, copy.to()).isWhole(copy.count())
        ? Optional.of(copy.from())
        : Optional.empty();
  }

  /** Adds it, unless an equal one is there: exporters make the mask anew in each layer. */
  public IrBuffer addOnce(Operation.Typed typed) {
    List<Object> key =
        new ArrayList<>(List.of(typed.opcode(), typed.out().type(), typed.out().count()));
    for (Operand operand : typed.operands()) {
      key.add(
          operand.isImmediate() ? List.of(operand.buffer().type(), operand.getLong(0)) : operand);
    }
    return typedResults.computeIfAbsent(
        key,
        absent -> {
          add(typed);
          return typed.out();
        });
  }

  public List<Operation> operations() {
    return operations;
  }
}
