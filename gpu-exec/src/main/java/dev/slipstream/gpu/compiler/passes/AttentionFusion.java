package dev.slipstream.gpu.compiler.passes;

import dev.slipstream.gpu.compiler.ir.DimensionMath;
import dev.slipstream.gpu.compiler.ir.ElementwiseChain;
import dev.slipstream.gpu.compiler.ir.IrBuffer;
import dev.slipstream.gpu.compiler.ir.IrValue;
import dev.slipstream.gpu.compiler.ir.NormalizationKind;
import dev.slipstream.gpu.compiler.ir.Opcode;
import dev.slipstream.gpu.compiler.ir.Operand;
import dev.slipstream.gpu.compiler.ir.Operation;
import dev.slipstream.gpu.compiler.ir.Operation.Attention;
import dev.slipstream.gpu.compiler.ir.Operation.Factor;
import dev.slipstream.gpu.compiler.ir.Operation.Pointwise;
import dev.slipstream.gpu.compiler.ir.Operation.Product;
import dev.slipstream.gpu.compiler.ir.Operation.Rows;
import dev.slipstream.gpu.compiler.ir.Operation.Undefined;
import dev.slipstream.gpu.compiler.ir.OperationRecorder;
import dev.slipstream.gpu.compiler.ir.StridedLayout;
import dev.slipstream.gpu.compiler.ir.StridedView;
import dev.slipstream.model.tensor.ElementType;
import dev.slipstream.model.tensor.Shape;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Finds attention in the operations that exporters spell it with, and records it as one. What it
 * replaces is dropped later, unless something else reads that.
 */
public record AttentionFusion(OperationRecorder recorder) {
  private static final int MAX_DEPTH = 128;
  private static final int MAX_RANK = 6;

  /** How far back from the softmax, or from a product, the pattern may reach. */
  private static final int MAX_STEPS = 6;

  private static final Set<NormalizationKind> SOFTMAXES =
      Set.of(NormalizationKind.SOFTMAX, NormalizationKind.MASKED_SOFTMAX);

  /** {@code scale * product + masks}. */
  private record Scores(Product product, float scale, List<Operand> masks) {}

  /** Queries, keys or values: {@code scale * (data + bias)}. */
  private record Heads(StridedView data, @Nullable StridedView bias, float scale) {}

  /** If a product of these two ends an attention, that attention. */
  public Optional<IrValue> of(IrValue weights, IrValue values) {
    long[] dimensions = weights.dimensions();
    int rank = dimensions.length;
    if (rank < 3
        || rank > MAX_RANK
        || weights.count() == 0
        || values.rank() != rank
        || values.type() != ElementType.FLOAT) {
      return Optional.empty();
    }
    Operation writer = recorder.writer(weights.buffer());
    boolean replacesNan = false;
    while (writer instanceof Pointwise step
        && step.operands().get(0).isWhole(weights.count())
        && (step.opcode() == Opcode.ROUND_TO_HALF || putsZeroForNan(step))) {
      replacesNan |= putsZeroForNan(step);
      writer = recorder.writer(step.operands().get(0).buffer());
    }
    if (!(writer instanceof Rows softmax)
        || !SOFTMAXES.contains(softmax.kind())
        || softmax.width() != dimensions[rank - 1]) {
      return Optional.empty();
    }
    Undefined undefined =
        new Undefined(
            replacesNan || softmax.kind() == NormalizationKind.MASKED_SOFTMAX ? 0 : Float.NaN,
            replacesNan ? 0 : Float.NaN);
    return scores(softmax.before().buffers().get(0), MAX_STEPS)
        .flatMap(scores -> fuse(scores, undefined, dimensions, values));
  }

  private static boolean putsZeroForNan(Pointwise step) {
    return step.opcode() == Opcode.REPLACE_NAN
        && step.operands().get(1).isImmediate()
        && step.operands().get(1).getDouble(0) == 0;
  }

  /** If an attention made the value, that attention with its result stored in the new order. */
  public Optional<IrValue> transposed(IrValue value, int[] order) {
    long[] from = value.dimensions();
    if (!(recorder.writer(value.buffer()) instanceof Attention old)
        || !old.shape().equals(value.shape())
        || !old.result().equals(StridedView.dense(value.buffer(), from).factor())) {
      return Optional.empty();
    }
    long[] dimensions = Arrays.stream(order).mapToLong(axis -> from[axis]).toArray();
    long[] stored = DimensionMath.strides(dimensions);
    long[] strides = new long[order.length];
    for (int axis = 0; axis < order.length; axis++) {
      strides[order[axis]] = stored[axis];
    }
    IrBuffer out = IrBuffer.onDevice(ElementType.FLOAT, value.count());
    recorder.add(old.storedIn(new StridedView(out, 0, from, strides).factor()));
    return Optional.of(IrValue.of(out, dimensions));
  }

  private Optional<Scores> scores(IrBuffer buffer, int steps) {
    Operation writer = recorder.writer(buffer);
    if (writer instanceof Product product) {
      return Optional.of(new Scores(product, product.alpha(), List.of()));
    }
    if (steps == 0 || !(writer instanceof Pointwise step) || step.operands().size() != 2) {
      return Optional.empty();
    }
    for (int side = 0; side < 2; side++) {
      Operand own = step.operands().get(side);
      Scores inner =
          own.isWhole(buffer.count()) ? scores(own.buffer(), steps - 1).orElse(null) : null;
      if (inner != null && step.opcode() == Opcode.ADD) {
        List<Operand> masks =
            Stream.concat(inner.masks.stream(), Stream.of(step.operands().get(1 - side))).toList();
        return Optional.of(new Scores(inner.product, inner.scale, masks));
      }
      if (inner != null && inner.masks.isEmpty()) {
        return factorOf(step, side)
            .map(factor -> new Scores(inner.product, inner.scale * factor, List.of()));
      }
    }
    return Optional.empty();
  }

  /** The number that the step multiplies one of its two operands by, if that is all it does. */
  private static Optional<Float> factorOf(Pointwise step, int side) {
    Operand other = step.operands().get(1 - side);
    if (!other.isImmediate()
        || !(step.opcode() == Opcode.MUL || (step.opcode() == Opcode.DIV && side == 0))) {
      return Optional.empty();
    }
    return Optional.of(
        (float) (step.opcode() == Opcode.MUL ? other.getDouble(0) : 1 / other.getDouble(0)));
  }

  private Optional<IrValue> fuse(
      Scores scores, Undefined undefined, long[] dimensions, IrValue values) {
    int last = dimensions.length - 1;
    long[] batch = Arrays.copyOf(dimensions, last - 1);
    Product p = scores.product;
    if (p.m() != dimensions[last - 1]
        || p.n() != dimensions[last]
        || p.k() > MAX_DEPTH
        || !Arrays.equals(
            values.dimensions(),
            DimensionMath.splice(dimensions, last - 1, last + 1, p.n(), p.k()))) {
      return Optional.empty();
    }
    Optional<StridedView> queries = StridedView.of(p.a(), batch, p.m(), p.k());
    Optional<StridedView> keys = StridedView.of(p.b(), batch, p.n(), p.k());
    List<Factor> masks = masks(scores, dimensions);
    if (queries.isEmpty() || keys.isEmpty() || masks.isEmpty()) {
      return Optional.empty();
    }
    List<Heads> heads =
        List.of(
            trace(queries.get(), true),
            trace(keys.get(), true),
            trace(StridedView.dense(values.buffer(), values.dimensions()), false));
    List<StridedView> data = fromOneProduct(heads.stream().map(Heads::data).toList());
    // The keys' bias adds one number to all scores of a query, which a softmax takes out again.
    List<Factor> terms =
        List.of(
            data.get(0).factor(),
            bias(heads.get(0), p.k()),
            data.get(1).factor(),
            data.get(2).factor(),
            bias(heads.get(2), p.k()));
    long[] sizes = DimensionMath.with(dimensions, last, p.k());
    IrBuffer out = IrBuffer.onDevice(ElementType.FLOAT, DimensionMath.count(sizes));
    float scale = scores.scale * heads.get(0).scale * heads.get(1).scale;
    recorder.add(
        new Attention(
            Shape.of(sizes),
            p.n(),
            scale,
            undefined,
            terms,
            masks,
            StridedView.dense(out, sizes).factor()));
    return Optional.of(IrValue.of(out, sizes));
  }

  private static Factor bias(Heads heads, int depth) {
    return heads.bias == null ? zeros(depth, 1) : heads.bias.factor();
  }

  private static Factor zeros(int count, int stride) {
    return new Factor(IrBuffer.constant(ElementType.FLOAT, count), 0, stride, StridedLayout.SCALAR);
  }

  /** A mask of keys, then the sum of any others. Empty if that does not lie at strides. */
  private List<Factor> masks(Scores scores, long[] dimensions) {
    StridedView all = StridedView.dense(scores.product.out(), dimensions);
    List<Operand> others = new ArrayList<>(scores.masks);
    Factor ofKeys = zeros(1, 0);
    for (Operand mask : scores.masks) {
      Optional<StridedView> view = all.through(mask);
      if (view.isPresent() && view.get().repeatsAlong(dimensions.length - 2)) {
        ofKeys = view.get().factor();
        others.remove(mask);
        break;
      }
    }
    if (others.isEmpty()) {
      return List.of(ofKeys);
    }
    Optional<StridedView> ofPairs = all.through(sum(others, all.buffer().count()));
    return ofPairs.isEmpty() ? List.of() : List.of(ofKeys, ofPairs.get().factor());
  }

  private Operand sum(List<Operand> masks, int count) {
    Operand sum = masks.get(0);
    for (int i = 1; i < masks.size(); i++) {
      IrBuffer out = IrBuffer.onDevice(ElementType.FLOAT, count);
      recorder.add(new Pointwise(Opcode.ADD, List.of(sum, masks.get(i)), out));
      sum = Operand.whole(out);
    }
    return sum;
  }

  /** Goes back over the copies that split the heads, a scale and a bias. */
  private Heads trace(StridedView view, boolean scalable) {
    Heads heads = new Heads(view, null, 1);
    for (int step = 0; step < MAX_STEPS; step++) {
      heads = before(heads, scalable).orElse(heads);
    }
    return heads;
  }

  private Optional<Heads> before(Heads heads, boolean scalable) {
    Optional<Operand> source = recorder.source(heads.data.buffer());
    if (source.isPresent()) {
      return heads.data.through(source.get()).map(data -> new Heads(data, heads.bias, heads.scale));
    }
    if (heads.bias != null
        || !(recorder.writer(heads.data.buffer()) instanceof Pointwise step)
        || step.operands().size() != 2) {
      return Optional.empty();
    }
    int side = step.operands().get(0).buffer().isConstant() ? 1 : 0;
    Operand other = step.operands().get(1 - side);
    return heads
        .data
        .through(step.operands().get(side))
        .flatMap(
            data ->
                step.opcode() == Opcode.ADD && other.buffer().isConstant()
                    ? heads
                        .data
                        .through(other)
                        .filter(bias -> bias.factor().lineStride() == 0)
                        .map(bias -> new Heads(data, bias, heads.scale))
                    : factorOf(step, side)
                        .filter(any -> scalable)
                        .map(factor -> new Heads(data, null, heads.scale * factor)));
  }

  /** Where the views are three layers on one input, their places in one layer as wide as all. */
  private List<StridedView> fromOneProduct(List<StridedView> views) {
    List<Product> layers =
        views.stream()
            .map(view -> recorder.writer(view.buffer()))
            .filter(writer -> writer instanceof Product product && product.isLayer())
            .map(Product.class::cast)
            .distinct()
            .toList();
    if (layers.size() != views.size()
        || layers.stream()
                .map(each -> List.of(each.a(), each.n(), each.k(), each.alpha()))
                .distinct()
                .count()
            > 1) {
      return views;
    }
    Product first = layers.get(0);
    int width = layers.size() * first.n();
    IrBuffer out = IrBuffer.onDevice(ElementType.FLOAT, DimensionMath.count(first.m(), width));
    List<StridedView> moved = new ArrayList<>();
    for (int i = 0; i < views.size(); i++) {
      StridedLayout columns =
          StridedLayout.of(
              (long) i * first.n(), new long[] {first.m(), first.n()}, new long[] {width, 1});
      views.get(i).through(new Operand(out, columns)).ifPresent(moved::add);
    }
    if (moved.size() < views.size()) {
      return views;
    }
    IrBuffer weights =
        recorder.pool().join(layers.stream().map(layer -> layer.b().buffer()).toList());
    recorder.add(
        new Product(
            first.a(),
            new Factor(weights, first.k(), 1, StridedLayout.SCALAR),
            first.m(),
            width,
            first.k(),
            first.alpha(),
            ElementwiseChain.EMPTY,
            out));
    return moved;
  }
}
