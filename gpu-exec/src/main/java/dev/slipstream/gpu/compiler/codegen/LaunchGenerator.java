package dev.slipstream.gpu.compiler.codegen;

import dev.slipstream.common.conf.GpuPrecision;
import dev.slipstream.gpu.compiler.ir.DimensionMath;
import dev.slipstream.gpu.compiler.ir.ElementwiseChain;
import dev.slipstream.gpu.compiler.ir.IrBuffer;
import dev.slipstream.gpu.compiler.ir.Operation;
import dev.slipstream.gpu.compiler.ir.Operation.Chained;
import dev.slipstream.gpu.compiler.ir.Operation.Copy;
import dev.slipstream.gpu.compiler.ir.Operation.Factor;
import dev.slipstream.gpu.compiler.ir.Operation.KernelCall;
import dev.slipstream.gpu.compiler.ir.Operation.Product;
import dev.slipstream.gpu.compiler.ir.Operation.Reduce;
import dev.slipstream.gpu.compiler.ir.Operation.Rows;
import dev.slipstream.gpu.compiler.ir.StructWriter;
import dev.slipstream.gpu.compiler.ir.WeightPool;
import dev.slipstream.gpu.plan.KernelArgument;
import dev.slipstream.gpu.plan.LaunchStep;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.function.IntUnaryOperator;
import java.util.stream.Stream;

/** Turns fused operations into steps: picks each one's kernel and grid, and packs its arguments. */
@SuppressWarnings("EnumOrdinal")
public // The kernels' enums have the same order.
record LaunchGenerator(BufferAllocator arena, WeightPool pool, GpuPrecision precision) {
  public static final int BLOCK_THREADS = 256;

  private static final int WARP_LANES = 32;
  private static final int ELEMENTS_PER_THREAD = 4;
  public static final int WIDEST_ROW_IN_REGISTERS = BLOCK_THREADS * ELEMENTS_PER_THREAD;
  private static final int DOT_ROWS = 8;
  private static final int ATTENTION_WARPS = 4;
  private static final int SHALLOW_HEAD = 32;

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
    int warps = DimensionMath.ceilDiv(width, WARP_LANES * ELEMENTS_PER_THREAD);
    return Math.min(BLOCK_THREADS, warps * WARP_LANES);
  }

  public LaunchStep step(Operation operation) {
    if (operation instanceof Chained chained) {
      return map(chained);
    } else if (operation instanceof Rows rows) {
      return rows(rows);
    } else if (operation instanceof Reduce reduce) {
      return reduce(reduce);
    } else if (operation instanceof Copy copy) {
      return copy(copy);
    } else if (operation instanceof Product product) {
      return product.byDots() ? dots(product) : tiles(product);
    } else if (operation instanceof Operation.HalfProduct product) {
      return halfTiles(product);
    } else if (operation instanceof Operation.Attention attention) {
      return attention(attention);
    }
    KernelCall launch = (KernelCall) operation;
    return new ArgumentList(launch.kernel())
        .buffers(launch.outputs())
        .buffers(launch.inputs())
        .values(launch.values().toArray(KernelArgument.ByValue[]::new))
        .on(launch.blocks(), launch.threads());
  }

  private LaunchStep map(Chained chained) {
    int count = chained.out().count();
    return new ArgumentList("map_floats")
        .buffers(chained.outputs())
        .operands(chained.chain())
        .values(
            StructWriter.of(count),
            StructWriter.of(halfFlag(chained.out())),
            chained.chain().argument(arena::isHalf))
        .on(blocksFor(DimensionMath.ceilDiv(count, ELEMENTS_PER_THREAD)), BLOCK_THREADS);
  }

  private LaunchStep rows(Rows rows) {
    return new ArgumentList("normalize_rows")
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
    return new ArgumentList("reduce_floats")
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
    return new ArgumentList("copy_elements")
        .buffers(List.of(copy.out(), copy.from().buffer()))
        .values(StructWriter.of(copy.count()), StructWriter.of(copy.out().type().bytes()))
        .values(StructWriter.of(copy.to()), StructWriter.of(copy.from().layout()))
        .on(blocksFor(copy.count()), BLOCK_THREADS);
  }

  private LaunchStep dots(Product p) {
    int warps = DimensionMath.ceilDiv(p.m(), DOT_ROWS) * p.n();
    return new ArgumentList("product_by_dots")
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
    write(p.a(), struct);
    write(p.b(), struct);
    LaunchStep.Kernel ours =
        new ArgumentList("product_by_tiles_" + side)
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
        new ArgumentList("half_product_" + side)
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

  private LaunchStep attention(Operation.Attention a) {
    int queries = (int) a.shape().get(a.shape().rank() - 2);
    int depth = (int) a.shape().get(a.shape().rank() - 1);
    StructWriter struct =
        new StructWriter().putInt(queries).putInt(a.keys()).putInt(depth).putFloat(a.scale());
    List<Factor> parts =
        Stream.of(List.of(a.result()), a.terms(), List.of(a.mask())).flatMap(List::stream).toList();
    parts.forEach(part -> write(part, struct).putInt(halfFlag(part.buffer())));
    boolean half = precision == GpuPrecision.FP16;
    int queriesPerWarp = half ? WARP_LANES / 2 : WARP_LANES;
    int warps = Math.min(ATTENTION_WARPS, DimensionMath.ceilDiv(queries, queriesPerWarp));
    int heads = a.out().count() / (queries * depth);
    return new ArgumentList(
            (half ? "half_attend_" : "attend_")
                + (depth <= SHALLOW_HEAD ? SHALLOW_HEAD : 2 * SHALLOW_HEAD))
        .buffers(parts.stream().map(Factor::buffer).toList())
        .values(struct.argument())
        .on(heads * DimensionMath.ceilDiv(queries, warps * queriesPerWarp), warps * WARP_LANES);
  }

  private static StructWriter write(Factor factor, StructWriter struct) {
    return factor.batch().writeTo(struct.putInt(factor.lineStride()).putInt(factor.kStride()));
  }

  private int halfFlag(IrBuffer buffer) {
    return arena.isHalf(buffer) ? 1 : 0;
  }

  private static int tileCount(Product p, int side) {
    return p.batches() * DimensionMath.ceilDiv(p.m(), side) * DimensionMath.ceilDiv(p.n(), side);
  }

  private KernelArgument.Pointer pointer(IrBuffer buffer) {
    return buffer.isConstant() && buffer.count() > 0
        ? pool.weights(buffer)
        : new KernelArgument.InArena(arena.offset(buffer));
  }

  /** The arguments of one kernel, in order. */
  private final class ArgumentList {
    private final String kernel;
    private final List<KernelArgument> arguments = new ArrayList<>();

    ArgumentList(String kernel) {
      this.kernel = kernel;
    }

    ArgumentList buffers(List<IrBuffer> buffers) {
      buffers.forEach(buffer -> arguments.add(pointer(buffer)));
      return this;
    }

    /** The pointers that a chain does not use get an address that is valid, and never read. */
    ArgumentList operands(ElementwiseChain chain) {
      buffers(chain.buffers());
      int unused = ElementwiseChain.MAX_OPERANDS - chain.operands().size();
      arguments.addAll(Collections.nCopies(unused, new KernelArgument.InArena(0)));
      return this;
    }

    ArgumentList values(KernelArgument.ByValue... values) {
      arguments.addAll(List.of(values));
      return this;
    }

    LaunchStep.Kernel on(int blocks, int threads) {
      return new LaunchStep.Kernel(
          kernel,
          new LaunchStep.Dimensions(blocks, 1, 1),
          new LaunchStep.Dimensions(threads, 1, 1),
          0,
          List.copyOf(arguments));
    }
  }
}
