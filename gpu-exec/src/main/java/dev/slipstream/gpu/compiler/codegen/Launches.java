package dev.slipstream.gpu.compiler.codegen;

import dev.slipstream.common.conf.GpuPrecision;
import dev.slipstream.gpu.compiler.ir.Buffer;
import dev.slipstream.gpu.compiler.ir.Chain;
import dev.slipstream.gpu.compiler.ir.Operation;
import dev.slipstream.gpu.compiler.ir.Operation.Chained;
import dev.slipstream.gpu.compiler.ir.Operation.Copy;
import dev.slipstream.gpu.compiler.ir.Operation.Factor;
import dev.slipstream.gpu.compiler.ir.Operation.Launch;
import dev.slipstream.gpu.compiler.ir.Operation.Product;
import dev.slipstream.gpu.compiler.ir.Operation.Reduce;
import dev.slipstream.gpu.compiler.ir.Operation.Rows;
import dev.slipstream.gpu.compiler.ir.Shapes;
import dev.slipstream.gpu.compiler.ir.Struct;
import dev.slipstream.gpu.compiler.ir.WeightPool;
import dev.slipstream.gpu.plan.Argument;
import dev.slipstream.gpu.plan.Step;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.function.IntUnaryOperator;
import java.util.stream.Stream;

/** Turns fused operations into steps: picks each one's kernel and grid, and packs its arguments. */
@SuppressWarnings("EnumOrdinal")
public // The kernels' enums have the same order.
final class Launches {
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

  private final Arena arena;
  private final WeightPool pool;

  private final GpuPrecision precision;

  public Launches(Arena arena, WeightPool pool, GpuPrecision precision) {
    this.precision = precision;
    this.arena = arena;
    this.pool = pool;
  }

  /** The blocks that give each of {@code count} elements a thread. */
  public static int blocksFor(int count) {
    return Shapes.ceilDiv(count, BLOCK_THREADS);
  }

  /** The threads of a block that works through one row. */
  public static int threadsForRow(int width) {
    int warps = Shapes.ceilDiv(width, WARP_LANES * ELEMENTS_PER_THREAD);
    return Math.min(BLOCK_THREADS, warps * WARP_LANES);
  }

  public Step step(Operation operation) {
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
    Launch launch = (Launch) operation;
    return new Call(launch.kernel())
        .buffers(launch.outputs())
        .buffers(launch.inputs())
        .values(launch.values().toArray(Argument.Value[]::new))
        .on(launch.blocks(), launch.threads());
  }

  private Step map(Chained chained) {
    int count = chained.out().count();
    return new Call("map_floats")
        .buffers(chained.outputs())
        .operands(chained.chain())
        .values(
            Struct.of(count),
            Struct.of(halfFlag(chained.out())),
            chained.chain().argument(arena::isHalf))
        .on(blocksFor(Shapes.ceilDiv(count, ELEMENTS_PER_THREAD)), BLOCK_THREADS);
  }

  private Step rows(Rows rows) {
    return new Call("normalize_rows")
        .buffers(rows.outputs())
        .operands(rows.before())
        .operands(rows.after())
        .values(Struct.of(rows.kind().ordinal()), Struct.of(rows.width()))
        .values(Struct.ofFloat(rows.epsilon()), Struct.of(halfFlag(rows.out())))
        .values(rows.before().argument(arena::isHalf), rows.after().argument(arena::isHalf))
        .on(rows.out().count() / rows.width(), threadsForRow(rows.width()));
  }

  private Step reduce(Reduce reduce) {
    int results = reduce.out().count();
    boolean adjacent = reduce.length() >= WARP_LANES && reduce.term().axes().get(0).stride() == 1;
    int lanes = adjacent ? WARP_LANES : 1;
    return new Call("reduce_floats")
        .buffers(List.of(reduce.out(), reduce.in()))
        .values(Struct.of(reduce.kind().ordinal()), Struct.of(results), Struct.of(reduce.length()))
        .values(Struct.of(lanes), Struct.of(reduce.start()), Struct.of(reduce.term()))
        .on(Shapes.ceilDiv(results, BLOCK_THREADS / lanes), BLOCK_THREADS);
  }

  private Step copy(Copy copy) {
    return new Call("copy_elements")
        .buffers(List.of(copy.out(), copy.from().buffer()))
        .values(Struct.of(copy.count()), Struct.of(copy.out().type().bytes()))
        .values(Struct.of(copy.to()), Struct.of(copy.from().layout()))
        .on(blocksFor(copy.count()), BLOCK_THREADS);
  }

  private Step dots(Product p) {
    int warps = Shapes.ceilDiv(p.m(), DOT_ROWS) * p.n();
    return new Call("product_by_dots")
        .buffers(List.of(p.out(), p.a().buffer(), p.b().buffer()))
        .operands(p.after())
        .values(Struct.of(p.m()), Struct.of(p.n()), Struct.of(p.k()), Struct.ofFloat(p.alpha()))
        .values(p.after().argument(arena::isHalf))
        .on(Shapes.ceilDiv(warps, BLOCK_THREADS / WARP_LANES), BLOCK_THREADS);
  }

  private Step tiles(Product p) {
    int side = LARGEST_TILE;
    while (side > SMALLEST_TILE
        && (tileCount(p, side) < ENOUGH_BLOCKS || Math.min(p.m(), p.n()) <= side / 2)) {
      side /= 2;
    }
    Struct struct = new Struct().putInt(p.m()).putInt(p.n()).putInt(p.k()).putFloat(p.alpha());
    write(p.a(), struct);
    write(p.b(), struct);
    Step.Kernel ours =
        new Call("product_by_tiles_" + side)
            .buffers(List.of(p.out(), p.a().buffer(), p.b().buffer()))
            .values(struct.argument())
            .on(tileCount(p, side), BLOCK_THREADS);
    if (p.batches() > 1) {
      return ours;
    }
    return new Step.MatrixProduct(
        pointer(p.a().buffer()),
        p.a().kStride() != 1,
        pointer(p.b().buffer()),
        p.b().kStride() == 1,
        pointer(p.out()),
        p.m(),
        p.n(),
        p.k(),
        p.alpha(),
        Step.Storage.FLOATS,
        ours);
  }

  private Step halfTiles(Operation.HalfProduct p) {
    IntUnaryOperator tiles = side -> Shapes.ceilDiv(p.m(), side) * Shapes.ceilDiv(p.n(), side);
    int side = tiles.applyAsInt(LARGEST_TILE) < ENOUGH_BLOCKS ? LARGEST_TILE / 2 : LARGEST_TILE;
    Buffer weights = pool.halve(p.weights());
    Struct struct = new Struct().putInt(p.m()).putInt(p.n()).putInt(p.k()).putFloat(p.alpha());
    Step.Kernel ours =
        new Call("half_product_" + side)
            .buffers(List.of(p.out(), p.in(), weights))
            .values(struct.putInt(halfFlag(p.out())).argument())
            .on(tiles.applyAsInt(side), BLOCK_THREADS);
    return new Step.MatrixProduct(
        pointer(p.in()),
        false,
        pointer(weights),
        true,
        pointer(p.out()),
        p.m(),
        p.n(),
        p.k(),
        p.alpha(),
        arena.isHalf(p.out()) ? Step.Storage.HALVES : Step.Storage.HALF_FACTORS,
        ours);
  }

  private Step attention(Operation.Attention a) {
    int queries = (int) a.shape().get(a.shape().rank() - 2);
    int depth = (int) a.shape().get(a.shape().rank() - 1);
    Struct struct = new Struct().putInt(queries).putInt(a.keys()).putInt(depth).putFloat(a.scale());
    List<Factor> parts =
        Stream.of(List.of(a.result()), a.terms(), List.of(a.mask())).flatMap(List::stream).toList();
    parts.forEach(part -> write(part, struct).putInt(halfFlag(part.buffer())));
    boolean half = precision == GpuPrecision.FP16;
    int queriesPerWarp = half ? WARP_LANES / 2 : WARP_LANES;
    int warps = Math.min(ATTENTION_WARPS, Shapes.ceilDiv(queries, queriesPerWarp));
    int heads = a.out().count() / (queries * depth);
    return new Call(
            (half ? "half_attend_" : "attend_")
                + (depth <= SHALLOW_HEAD ? SHALLOW_HEAD : 2 * SHALLOW_HEAD))
        .buffers(parts.stream().map(Factor::buffer).toList())
        .values(struct.argument())
        .on(heads * Shapes.ceilDiv(queries, warps * queriesPerWarp), warps * WARP_LANES);
  }

  private static Struct write(Factor factor, Struct struct) {
    return factor.batch().writeTo(struct.putInt(factor.lineStride()).putInt(factor.kStride()));
  }

  private int halfFlag(Buffer buffer) {
    return arena.isHalf(buffer) ? 1 : 0;
  }

  private static int tileCount(Product p, int side) {
    return p.batches() * Shapes.ceilDiv(p.m(), side) * Shapes.ceilDiv(p.n(), side);
  }

  private Argument.Pointer pointer(Buffer buffer) {
    return buffer.isConstant() && buffer.count() > 0
        ? pool.weights(buffer)
        : new Argument.InArena(arena.offset(buffer));
  }

  /** The arguments of one kernel, in order. */
  private final class Call {
    private final String kernel;
    private final List<Argument> arguments = new ArrayList<>();

    Call(String kernel) {
      this.kernel = kernel;
    }

    Call buffers(List<Buffer> buffers) {
      buffers.forEach(buffer -> arguments.add(pointer(buffer)));
      return this;
    }

    /** The pointers that a chain does not use get an address that is valid, and never read. */
    Call operands(Chain chain) {
      buffers(chain.buffers());
      int unused = Chain.MAX_OPERANDS - chain.operands().size();
      arguments.addAll(Collections.nCopies(unused, new Argument.InArena(0)));
      return this;
    }

    Call values(Argument.Value... values) {
      arguments.addAll(List.of(values));
      return this;
    }

    Step.Kernel on(int blocks, int threads) {
      return new Step.Kernel(
          kernel,
          new Step.Extent(blocks, 1, 1),
          new Step.Extent(threads, 1, 1),
          0,
          List.copyOf(arguments));
    }
  }
}
