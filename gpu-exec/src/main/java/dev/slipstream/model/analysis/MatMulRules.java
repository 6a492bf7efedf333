package dev.slipstream.model.analysis;

import java.util.ArrayList;
import java.util.Collections;
import java.util.List;

/** Products of matrices. */
final class MatMulRules {
  private MatMulRules() {}

  static void addTo(ShapeRuleTable rules) {
    rules.one("MatMul", call -> matMul(call.data(0), call.data(1)));
    rules.one("MatMulInteger", call -> quantized(call, 1, List.of(2)));
    rules.one("QLinearMatMul", call -> quantized(call, 3, List.of(1, 2, 6, 7)));
    rules.one("Gemm", MatMulRules::gemm);
    rules.one("Einsum", MatMulRules::einsum);
    rules.one("Attention", MatMulRules::attention);
  }

  private static TensorInfo matMul(TensorInfo a, TensorInfo b) {
    if (b.rank() == 1) {
      TensorInfo product = matMul(a, b.spliced(1, 0, List.of(1L)));
      return product.spliced(product.rank() - 1, 1, List.of());
    }
    if (a.rank() == 1) {
      TensorInfo product = matMul(a.spliced(0, 0, List.of(1L)), b);
      return product.spliced(product.rank() - 2, 1, List.of());
    }
    int rank = Math.max(a.rank(), b.rank());
    return new AxisAlignment(rank)
        .add(a, own -> own == a.rank() - 1 ? AxisAlignment.SUMMED : own + rank - a.rank())
        .add(b, own -> own == b.rank() - 2 ? AxisAlignment.SUMMED : own + rank - b.rank())
        .value();
  }

  /**
   * The listed inputs would give each row a scale or a zero of its own, unless they are scalars.
   */
  private static TensorInfo quantized(NodeContext call, int weights, List<Integer> perRow) {
    if (perRow.stream().anyMatch(input -> call.has(input) && call.any(input).elements() != 1)) {
      throw AnalysisException.byPosition();
    }
    return matMul(call.firstAmongWeights(), call.weights(weights));
  }

  private static TensorInfo gemm(NodeContext call) {
    int summedOfA = call.integer("transA", 0) == 0 ? 1 : 0;
    int summedOfB = call.integer("transB", 0) == 0 ? 0 : 1;
    TensorInfo product =
        new AxisAlignment(2)
            .add(call.data(0), own -> own == summedOfA ? AxisAlignment.SUMMED : 0)
            .add(call.data(1), own -> own == summedOfB ? AxisAlignment.SUMMED : 1)
            .value();
    return call.has(2) ? AxisAlignment.broadcast(List.of(product, call.data(2))) : product;
  }

  /** Its inputs are [batch, heads, tokens, depth], or [batch, tokens, heads * depth]. */
  private static TensorInfo attention(NodeContext call) {
    if (call.has(4) || call.has(5) || call.has(6)) {
      throw new AnalysisException("has a cache of keys and values");
    }
    TensorInfo queries = call.data(0);
    int rank = queries.rank();
    if (rank < 3 || rank > 4 || call.any(1).rank() != rank || call.any(2).rank() != rank) {
      throw new IllegalArgumentException("its inputs do not all have 3 or 4 dimensions");
    }
    List<TensorInfo> batches = new ArrayList<>();
    for (int input = 0; input < (call.has(3) ? 4 : 3); input++) {
      TensorInfo value = call.data(input);
      int missing = input < 3 ? 0 : 4 - value.rank();
      value = value.spliced(0, 0, Collections.nCopies(missing, 1L));
      batches.add(value.spliced(1, value.rank() - 1, List.of()));
    }
    long width = call.any(2).size(rank - 1);
    if (rank == 3) {
      width = width / call.integer("kv_num_heads", 0) * call.integer("q_num_heads", 0);
    }
    return AxisAlignment.broadcast(batches).spliced(1, 0, queries.sizesFrom(1)).resized(-1, width);
  }

  private static TensorInfo einsum(NodeContext call) {
    String equation = call.node().string("equation", "").replace(" ", "");
    if (!equation.matches("[a-zA-Z,]+->[a-zA-Z]*")) {
      throw new AnalysisException("has an equation that leaves axes unnamed");
    }
    String output = equation.substring(equation.indexOf('>') + 1);
    String[] terms = equation.substring(0, equation.indexOf('-')).split(",", -1);
    AxisAlignment result = new AxisAlignment(output.length());
    for (int i = 0; i < terms.length; i++) {
      String term = terms[i];
      result.add(call.data(i), own -> output.indexOf(term.charAt(own)));
    }
    return result.value();
  }
}
