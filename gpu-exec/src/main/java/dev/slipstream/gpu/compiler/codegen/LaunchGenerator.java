package dev.slipstream.gpu.compiler.codegen;

import dev.slipstream.common.conf.GpuPrecision;
import dev.slipstream.gpu.compiler.ir.DimensionMath;
import dev.slipstream.gpu.compiler.ir.IrBuffer;
import dev.slipstream.gpu.compiler.ir.Operand;
import dev.slipstream.gpu.compiler.ir.Operation;
import dev.slipstream.gpu.compiler.ir.Operation.Chained;
import dev.slipstream.gpu.compiler.ir.Operation.Copy;
import dev.slipstream.gpu.compiler.ir.Operation.KernelCall;
import dev.slipstream.gpu.compiler.ir.Operation.Product;
import dev.slipstream.gpu.compiler.ir.Operation.Reduce;
import dev.slipstream.gpu.compiler.ir.Operation.Rows;
import dev.slipstream.gpu.compiler.ir.StructWriter;
import dev.slipstream.gpu.compiler.ir.WeightPool;
import dev.slipstream.gpu.plan.KernelArgument;
import dev.slipstream.gpu.plan.LaunchStep;
import dev.slipstream.model.onnx.OnnxDataTypes;
import dev.slipstream.model.tensor.ElementType;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.function.IntUnaryOperator;

/** Turns fused operations into steps: picks each one's kernel and grid, and packs its arguments. */
@SuppressWarnings("EnumOrdinal") // The kernels' enums have the same order.
public record LaunchGenerator(BufferAllocator arena, WeightPool pool, GpuPrecision precision) {
  public static final int BLOCK_THREADS = 256;

  public static final int VECTOR_BYTES = 16;
  static final int WARP_LANES = 32;
  private static final int ELEMENTS_PER_THREAD = 4;
  public static final int WIDEST_ROW_IN_REGISTERS = BLOCK_THREADS * ELEMENTS_PER_THREAD;
  private static final int DOT_ROWS = 8;

  /** About one block for each multiprocessor of a large card. */
  private static final int ENOUGH_BLOCKS = 128;

  private static final int LARGEST_TILE = 128;
  private static final int SMALLEST_TILE = 32;

  /** The blocks that give each of {@code count} elements a thread. */
  public static int blocksFor(int count) {
    return DimensionMath.ceilDiv(count, BLOCK_THREADS);
  }

  /** The threads of a block that works through one row. */
  public static int threadsForRow(int width) {
    return threadsForRow(width, ELEMENTS_PER_THREAD);
  }

  static int threadsForRow(int width, int perThread) {
    int warps = DimensionMath.ceilDiv(width, WARP_LANES * perThread);
    return Math.min(BLOCK_THREADS, warps * WARP_LANES);
  }

  public LaunchStep step(Operation operation) {
    SpecializedLaunches specialized = new SpecializedLaunches(this);
    if (operation instanceof Chained chained) {
      return specialized.add(chained).orElseGet(() -> map(chained));
    } else if (operation instanceof Operation.Typed typed) {
      return typed(typed);
    } else if (operation instanceof Rows rows) {
      return specialized.normalize(rows).orElseGet(() -> rows(rows));
    } else if (operation instanceof Reduce reduce) {
      return reduce(reduce);
    } else if (operation instanceof Copy copy) {
      return copy(copy);
    } else if (operation instanceof Product product) {
      return product.byDots()
          ? dots(product)
          : specialized.pool(product).orElseGet(() -> tiles(product));
    } else if (operation instanceof Operation.HalfProduct product) {
      return halfTiles(product);
    } else if (operation instanceof Operation.Attention attention) {
      return AttentionLaunch.of(attention, this);
    }
    KernelCall launch = (KernelCall) operation;
    return kernel(launch.kernel())
        .buffers(launch.outputs())
        .buffers(launch.inputs())
        .values(launch.values().toArray(KernelArgument.ByValue[]::new))
        .on(launch.blocks(), launch.threads());
  }

  private LaunchStep map(Chained chained) {
    int count = chained.out().count();
    return kernel("map_floats")
        .buffers(chained.outputs())
        .operands(chained.chain())
        .values(
            StructWriter.of(count),
            StructWriter.of(halfFlag(chained.out())),
            chained.chain().argument(arena::isHalf))
        .on(blocksFor(DimensionMath.ceilDiv(count, ELEMENTS_PER_THREAD)), BLOCK_THREADS);
  }

  private LaunchStep typed(Operation.Typed typed) {
    IrBuffer out = typed.out();
    // The kernel always takes three operands and a flag; the first stands in for those not needed.
    List<Operand> operands = new ArrayList<>(typed.operands());
    operands.addAll(Collections.nCopies(3 - operands.size(), operands.get(0)));
    return kernel("map_typed")
        .buffers(List.of(out))
        .buffers(operands.stream().map(Operand::buffer).toList())
        .buffers(List.of(typed.errorFlag().orElse(out)))
        .values(StructWriter.of(out.count()), StructWriter.of(typed.opcode().ordinal()))
        .values(describe(Operand.whole(out)))
        .values(
            operands.stream().map(LaunchGenerator::describe).toArray(KernelArgument.ByValue[]::new))
        .on(blocksFor(out.count()), BLOCK_THREADS);
  }

  private static KernelArgument.ByValue describe(Operand operand) {
    ElementType type = operand.buffer().type();
    return operand
        .layout()
        .writeTo(new StructWriter().putInt(OnnxDataTypes.code(type)).putInt(type.bytes()))
        .argument();
  }

  private LaunchStep rows(Rows rows) {
    return kernel("normalize_rows")
        .buffers(rows.outputs())
        .operands(rows.before())
        .operands(rows.after())
        .values(StructWriter.of(rows.kind().ordinal()), StructWriter.of(rows.width()))
        .values(StructWriter.ofFloat(rows.epsilon()), StructWriter.of(halfFlag(rows.out())))
        .values(rows.before().argument(arena::isHalf), rows.after().argument(arena::isHalf))
        .on(rows.out().count() / rows.width(), threadsForRow(rows.width()));
  }

  private LaunchStep reduce(Reduce reduce) {
    int results = reduce.out().count();
    boolean adjacent = reduce.length() >= WARP_LANES && reduce.term().axes().get(0).stride() == 1;
    int lanes = adjacent ? WARP_LANES : 1;
    return kernel("reduce_floats")
        .buffers(List.of(reduce.out(), reduce.in()))
        .values(
            StructWriter.of(reduce.kind().ordinal()),
            StructWriter.of(results),
            StructWriter.of(reduce.length()))
        .values(
            StructWriter.of(lanes), StructWriter.of(reduce.start()), StructWriter.of(reduce.term()))
        .on(DimensionMath.ceilDiv(results, BLOCK_THREADS / lanes), BLOCK_THREADS);
  }

  private LaunchStep copy(Copy copy) {
    return kernel("copy_elements")
        .buffers(List.of(copy.out(), copy.from().buffer()))
        .values(StructWriter.of(copy.count()), StructWriter.of(copy.out().type().bytes()))
        .values(StructWriter.of(copy.to()), StructWriter.of(copy.from().layout()))
        .on(blocksFor(copy.count()), BLOCK_THREADS);
  }

  private LaunchStep dots(Product p) {
    int warps = DimensionMath.ceilDiv(p.m(), DOT_ROWS) * p.n();
    return kernel("product_by_dots")
        .buffers(List.of(p.out(), p.a().buffer(), p.b().buffer()))
        .operands(p.after())
        .values(
            StructWriter.of(p.m()),
            StructWriter.of(p.n()),
            StructWriter.of(p.k()),
            StructWriter.ofFloat(p.alpha()))
        .values(p.after().argument(arena::isHalf))
        .on(DimensionMath.ceilDiv(warps, BLOCK_THREADS / WARP_LANES), BLOCK_THREADS);
  }

  private LaunchStep tiles(Product p) {
    int side = LARGEST_TILE;
    while (side > SMALLEST_TILE
        && (tileCount(p, side) < ENOUGH_BLOCKS || Math.min(p.m(), p.n()) <= side / 2)) {
      side /= 2;
    }
    StructWriter struct =
        new StructWriter().putInt(p.m()).putInt(p.n()).putInt(p.k()).putFloat(p.alpha());
    p.a().writeTo(struct);
    p.b().writeTo(struct);
    LaunchStep.Kernel ours =
        kernel("product_by_tiles_" + side)
            .buffers(List.of(p.out(), p.a().buffer(), p.b().buffer()))
            .values(struct.argument())
            .on(tileCount(p, side), BLOCK_THREADS);
    if (p.batches() > 1) {
      return ours;
    }
    return new LaunchStep.MatrixProduct(
        pointer(p.a().buffer()),
        p.a().kStride() != 1,
        pointer(p.b().buffer()),
        p.b().kStride() == 1,
        pointer(p.out()),
        p.m(),
        p.n(),
        p.k(),
        p.alpha(),
        LaunchStep.Storage.FLOATS,
        ours);
  }

  private LaunchStep halfTiles(Operation.HalfProduct p) {
    IntUnaryOperator tiles =
        side -> DimensionMath.ceilDiv(p.m(), side) * DimensionMath.ceilDiv(p.n(), side);
    int side = tiles.applyAsInt(LARGEST_TILE) < ENOUGH_BLOCKS ? LARGEST_TILE / 2 : LARGEST_TILE;
    IrBuffer weights = pool.halve(p.weights());
    StructWriter struct =
        new StructWriter().putInt(p.m()).putInt(p.n()).putInt(p.k()).putFloat(p.alpha());
    LaunchStep.Kernel ours =
        kernel("half_product_" + side)
            .buffers(List.of(p.out(), p.in(), weights))
            .values(struct.putInt(halfFlag(p.out())).argument())
            .on(tiles.applyAsInt(side), BLOCK_THREADS);
    return new LaunchStep.MatrixProduct(
        pointer(p.in()),
        false,
        pointer(weights),
        true,
        pointer(p.out()),
        p.m(),
        p.n(),
        p.k(),
        p.alpha(),
        arena.isHalf(p.out()) ? LaunchStep.Storage.HALVES : LaunchStep.Storage.HALF_FACTORS,
        ours);
  }

  ArgumentList kernel(String name) {
    return new ArgumentList(this, name);
  }

  /** How many of a buffer's floats one wide load takes. */
  int perVector(IrBuffer buffer) {
    return VECTOR_BYTES / (arena.isHalf(buffer) ? Short.BYTES : Float.BYTES);
  }

  int halfFlag(IrBuffer buffer) {
    return arena.isHalf(buffer) ? 1 : 0;
  }

  private static int tileCount(Product p, int side) {
    return p.batches() * DimensionMath.ceilDiv(p.m(), side) * DimensionMath.ceilDiv(p.n(), side);
  }

  KernelArgument.Pointer pointer(IrBuffer buffer) {
    return buffer.isConstant() && buffer.count() > 0
        ? pool.weights(buffer)
        : new KernelArgument.InArena(arena.offset(buffer));
  }
}
