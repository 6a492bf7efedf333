package dev.slipstream.gpu.compiler.ir;

import dev.slipstream.gpu.plan.KernelArgument;
import dev.slipstream.model.tensor.Shape;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;

/**
 * Work for the GPU on buffers. All but {@link Pointwise} are one launch each; those are gathered
 * into chains by {@link dev.slipstream.gpu.compiler.passes.ElementwiseFusion}. Only the copies of a
 * concatenation share an output.
 */
public sealed interface Operation {
  List<IrBuffer> inputs();

  List<IrBuffer> outputs();

  default Stream<IrBuffer> buffers() {
    return Stream.concat(inputs().stream(), outputs().stream());
  }

  /** One element-wise operator on floats, with one or two operands. */
  record Pointwise(Opcode opcode, List<Operand> operands, IrBuffer out) implements Single {
    @Override
    public List<IrBuffer> inputs() {
      return operands.stream().map(Operand::buffer).toList();
    }
  }

  /** One element-wise operator that no chain has. Only a division has the {@code errorFlag}. */
  record Typed(Opcode opcode, List<Operand> operands, Optional<IrBuffer> errorFlag, IrBuffer out)
      implements Single {
    @Override
    public List<IrBuffer> inputs() {
      return Stream.concat(operands.stream().map(Operand::buffer), errorFlag.stream()).toList();
    }
  }

  /** A chain on its own. */
  record Chained(ElementwiseChain chain, IrBuffer out) implements Single {
    @Override
    public List<IrBuffer> inputs() {
      return chain.buffers();
    }
  }

  /** Normalizes each {@code width} elements that {@code before} makes. */
  record Rows(
      ElementwiseChain before,
      NormalizationKind kind,
      int width,
      float epsilon,
      ElementwiseChain after,
      IrBuffer out)
      implements Single {
    @Override
    public List<IrBuffer> inputs() {
      return Stream.concat(before.buffers().stream(), after.buffers().stream()).toList();
    }
  }

  /** Result i reduces the elements at {@code start(i) + term(j)}, for j below {@code length}. */
  record Reduce(
      ReductionKind kind,
      IrBuffer in,
      StridedLayout start,
      StridedLayout term,
      int length,
      IrBuffer out)
      implements Single {
    @Override
    public List<IrBuffer> inputs() {
      return List.of(in);
    }
  }

  /** Copies {@code count} elements to their places in {@code out}. */
  record Copy(Operand from, StridedLayout to, int count, IrBuffer out) implements Single {
    @Override
    public List<IrBuffer> inputs() {
      return List.of(from.buffer());
    }
  }

  /** Matrices of a product: each is some lines of k elements, and {@code batch} finds its start. */
  record Factor(IrBuffer buffer, int lineStride, int kStride, StridedLayout batch) {
    public StructWriter writeTo(StructWriter struct) {
      return batch.writeTo(struct.putInt(lineStride).putInt(kStride));
    }
  }

  /** For each matrix of a batch, {@code out[i, j] = after(alpha * dot(a's line i, b's line j))}. */
  record Product(
      Factor a, Factor b, int m, int n, int k, float alpha, ElementwiseChain after, IrBuffer out)
      implements Single {
    private static final int FEW_ROWS = 8;
    private static final int SOME_ROWS = 32;
    private static final int CACHED_ELEMENTS = 1 << 20;
    private static final int FEW_COLUMNS = 16;
    private static final int LONG_LINE = 128;

    public int batches() {
      return out.count() / (m * n);
    }

    /** Whether it is all rows of one buffer times weights that lie along k. */
    public boolean isLayer() {
      return batches() == 1
          && !a.buffer().isConstant()
          && b.buffer().isConstant()
          && isDense(a, m)
          && isDense(b, n);
    }

    private boolean isDense(Factor factor, int lines) {
      return factor.kStride() == 1
          && factor.lineStride() == k
          && factor.buffer().count() == lines * k;
    }

    /**
     * Whether it is so thin that it is bound by memory or by the launch, not by arithmetic. Then it
     * is ours even where there is cuBLAS, and can take a chain.
     */
    public boolean byDots() {
      boolean thin =
          m <= FEW_ROWS
              || (m <= SOME_ROWS && b.buffer().count() <= CACHED_ELEMENTS)
              || (n <= FEW_COLUMNS && k >= LONG_LINE);
      return thin && batches() == 1 && a.kStride() == 1 && b.kStride() == 1;
    }

    @Override
    public List<IrBuffer> inputs() {
      return Stream.concat(Stream.of(a.buffer(), b.buffer()), after.buffers().stream()).toList();
    }
  }

  /** A {@linkplain Product#isLayer layer} on the tensor cores. */
  record HalfProduct(IrBuffer in, IrBuffer weights, int m, int n, int k, float alpha, IrBuffer out)
      implements Single {
    @Override
    public List<IrBuffer> inputs() {
      return List.of(in, weights);
    }
  }

  /** The weights, NaN or 0, of a row whose softmax has no answer. */
  record Undefined(float ifAllMasked, float ifNan) {}

  /**
   * {@code softmax(scale * q * transpose(k) + masks) * v}, for each head of a batch.
   *
   * @param shape the batch's dimensions, the queries and the depth
   * @param terms q, its bias, k, v and its bias
   * @param masks one that is the same for each query, and perhaps another
   */
  record Attention(
      Shape shape,
      int keys,
      float scale,
      Undefined undefined,
      List<Factor> terms,
      List<Factor> masks,
      Factor result)
      implements Single {
    public Attention storedIn(Factor other) {
      return new Attention(shape, keys, scale, undefined, terms, masks, other);
    }

    @Override
    public List<IrBuffer> inputs() {
      return Stream.concat(terms.stream(), masks.stream()).map(Factor::buffer).toList();
    }

    @Override
    public IrBuffer out() {
      return result.buffer();
    }
  }

  /** A kernel that takes no part in fusion. Its parameters are outputs, inputs, then values. */
  record KernelCall(
      String kernel,
      int blocks,
      int threads,
      List<IrBuffer> outputs,
      List<IrBuffer> inputs,
      List<KernelArgument.ByValue> values)
      implements Operation {}

  /** An operation with one output. */
  sealed interface Single extends Operation {
    IrBuffer out();

    @Override
    default List<IrBuffer> outputs() {
      return List.of(out());
    }
  }
}
