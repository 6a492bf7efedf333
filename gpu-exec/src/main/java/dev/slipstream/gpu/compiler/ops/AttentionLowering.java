package dev.slipstream.gpu.compiler.ops;

import dev.slipstream.gpu.compiler.ir.DimensionMath;
import dev.slipstream.gpu.compiler.ir.IrValue;
import dev.slipstream.gpu.compiler.ir.LoweringException;
import dev.slipstream.gpu.compiler.ir.NormalizationKind;
import dev.slipstream.gpu.compiler.ir.Opcode;
import dev.slipstream.gpu.compiler.passes.AttentionFusion;
import dev.slipstream.model.tensor.ElementType;
import java.util.Optional;
import java.util.stream.LongStream;

/** ONNX's Attention, spelled out. {@link AttentionFusion} makes one launch of it where it can. */
record AttentionLowering(LoweringContext call) {
  IrValue lower() {
    LoweringException.unless(
        call.node().integer("softmax_precision", 1) == 1, "its softmax_precision is not FLOAT");
    LoweringException.unless(
        call.node().integer("left_window_size", -1) == -1
            && call.node().integer("right_window_size", -1) == -1,
        "it has a window, which the GPU takes only as a mask");
    IrValue queries = heads(call.input(0), "q_num_heads");
    long heads = queries.shape().get(1);
    IrValue keys = repeated(heads(call.input(1), "kv_num_heads"), heads);
    IrValue values = repeated(heads(call.input(2), "kv_num_heads"), heads);

    float scale =
        call.node().real("scale", (float) (1 / Math.sqrt((double) queries.shape().get(3))));
    IrValue scores = masked(capped(call.products().multiply(queries, false, keys, true, scale)));
    IrValue weights = call.reductions().normalize(NormalizationKind.MASKED_SOFTMAX, scores, 3, 0);
    IrValue mixed =
        new AttentionFusion(call.recorder())
            .of(weights, values)
            .orElseGet(() -> call.products().multiply(weights, false, values, false, 1));
    return call.input(0).rank() == 3 ? call.movement().transpose(mixed, 0, 2, 1, 3) : mixed;
  }

  /** As [batch, heads, tokens, depth]. */
  private IrValue heads(IrValue input, String attribute) {
    if (input.rank() == 4) {
      return input;
    }
    long heads = call.node().integer(attribute, 0);
    long[] split =
        DimensionMath.splice(input.dimensions(), 2, 3, heads, input.shape().get(2) / heads);
    return call.movement().transpose(input.reshape(split), 0, 2, 1, 3);
  }

  /** Neighbouring heads of the queries share one of the keys and values. */
  private IrValue repeated(IrValue shared, long heads) {
    long[] dimensions = shared.dimensions();
    IrValue single = shared.reshape(DimensionMath.splice(dimensions, 2, 2, 1));
    return call.movement()
        .expand(single, DimensionMath.with(single.dimensions(), 2, heads / dimensions[1]))
        .reshape(DimensionMath.with(dimensions, 1, heads));
  }

  private IrValue capped(IrValue scores) {
    float cap = call.node().real("softcap", 0);
    ElementwiseBuilder math = call.math();
    return cap > 0
        ? math.scale(math.apply(Opcode.TANH, math.apply(Opcode.DIV, scores, cap)), cap)
        : scores;
  }

  private IrValue masked(IrValue scores) {
    IrValue result = scores;
    long queries = scores.shape().get(2);
    long keys = scores.shape().get(3);
    Optional<IrValue> given = call.optional(3);
    if (given.isPresent()) {
      IrValue mask = given.get();
      LoweringException.unless(
          mask.rank() > 0 && mask.shape().get(mask.rank() - 1) == keys,
          "its mask does not have a column for each key");
      result = add(result, mask);
    }
    if (call.flag("is_causal", false)) {
      result =
          add(
              result,
              call.math()
                  .apply(Opcode.LESS_OR_EQUAL, range(keys), range(queries).reshape(queries, 1)));
    }
    return result;
  }

  private IrValue add(IrValue scores, IrValue mask) {
    IrValue hidden = IrValue.scalar(Float.NEGATIVE_INFINITY);
    ElementwiseBuilder math = call.math();
    // To ONNX Runtime the least float hides a key too, which shows where it hides them all.
    IrValue added =
        mask.type() == ElementType.BOOL
            ? math.where(mask, IrValue.scalar(0), hidden)
            : math.where(math.apply(Opcode.EQUAL, mask, -Float.MAX_VALUE), hidden, mask);
    return math.apply(Opcode.ADD, scores, added).reshape(scores.dimensions());
  }

  private static IrValue range(long count) {
    LoweringException.unless(
        count <= ShapeLowerings.MAX_RANGE, "it has over " + ShapeLowerings.MAX_RANGE + " tokens");
    return IrValue.ofLongs(LongStream.range(0, count).boxed().toList());
  }
}
