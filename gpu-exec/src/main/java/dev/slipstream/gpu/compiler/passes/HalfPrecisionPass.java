package dev.slipstream.gpu.compiler.passes;

import dev.slipstream.gpu.compiler.codegen.LaunchGenerator;
import dev.slipstream.gpu.compiler.ir.ElementwiseChain;
import dev.slipstream.gpu.compiler.ir.IrBuffer;
import dev.slipstream.gpu.compiler.ir.Operation;
import dev.slipstream.gpu.compiler.ir.Operation.Attention;
import dev.slipstream.gpu.compiler.ir.Operation.Chained;
import dev.slipstream.gpu.compiler.ir.Operation.HalfProduct;
import dev.slipstream.gpu.compiler.ir.Operation.Product;
import dev.slipstream.gpu.compiler.ir.Operation.Rows;
import dev.slipstream.model.tensor.ElementType;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.stream.Stream;

/**
 * A plan's operations for fp16, and the buffers that they store so: those that the tensor cores
 * read or write, where all else that touches them can do so too. Sums stay fp32.
 */
public record HalfPrecisionPass(List<Operation> operations, Set<IrBuffer> halves) {
  /** The tensor cores take matrices in steps of this. */
  private static final int STEP = 8;

  /** Before fusion, which would hang a chain on a thin product. */
  public static Operation onTensorCores(Operation operation) {
    return operation instanceof Product p && p.isLayer() && p.n() % STEP == 0 && p.k() % STEP == 0
        ? new HalfProduct(p.a().buffer(), p.b().buffer(), p.m(), p.n(), p.k(), p.alpha(), p.out())
        : operation;
  }

  /** The {@code fixed} buffers are the caller's, and stay as they are. */
  public static HalfPrecisionPass of(List<Operation> fused, List<IrBuffer> fixed) {
    Set<IrBuffer> halves = new HashSet<>();
    fused.stream()
        .filter(each -> each instanceof HalfProduct || each instanceof Attention)
        .flatMap(Operation::buffers)
        .filter(buffer -> !buffer.isConstant())
        .forEach(halves::add);
    fixed.forEach(halves::remove);
    fused.stream().flatMap(HalfPrecisionPass::needsFloats).forEach(halves::remove);

    List<Operation> operations = new ArrayList<>();
    for (Operation operation : fused) {
      if (operation instanceof HalfProduct p && !halves.contains(p.in())) {
        IrBuffer copy = IrBuffer.onDevice(ElementType.FLOAT, p.in().count());
        halves.add(copy);
        operations.add(new Chained(ElementwiseChain.loading(p.in()), copy));
        operations.add(new HalfProduct(copy, p.weights(), p.m(), p.n(), p.k(), p.alpha(), p.out()));
      } else {
        operations.add(operation);
      }
    }
    return new HalfPrecisionPass(operations, halves);
  }

  private static Stream<IrBuffer> needsFloats(Operation operation) {
    if (operation instanceof Attention attention) {
      return attention.masks().stream().map(Operation.Factor::buffer);
    }
    if (operation instanceof Rows rows) {
      return rows.width() > LaunchGenerator.WIDEST_ROW_IN_REGISTERS
          ? Stream.of(rows.out())
          : Stream.empty();
    }
    return operation instanceof Chained || operation instanceof HalfProduct
        ? Stream.empty()
        : operation.buffers();
  }
}
