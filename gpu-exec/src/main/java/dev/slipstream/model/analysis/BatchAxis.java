package dev.slipstream.model.analysis;

import dev.slipstream.model.onnx.Graph;
import dev.slipstream.model.tensor.Shape;
import java.util.List;

/** Follows the batch axis from a graph's inputs to its outputs. */
public final class BatchAxis {
  private BatchAxis() {}

  /**
   * Judges a graph for inputs of the given shapes, whose first dimensions are all the same fixed
   * size or all {@link Shape#ANY}.
   */
  public static Verdict follow(Graph graph, long opset, List<Shape> inputs) {
    long declared = inputs.get(0).get(0);
    long rows = declared == Shape.ANY ? Value.ANY_ROWS : declared;
    Walk walk = new Walk(graph, opset, rows);
    try {
      List<Value> outputs =
          walk.from(
              inputs.stream()
                  .map(shape -> new Value(shape.withRows(rows).dimensions(), 0, 1, null))
                  .toList());
      for (int i = 0; i < outputs.size(); i++) {
        String output = "output '" + graph.outputs().get(i).name() + "'";
        if (outputs.get(i).axis() != 0 || outputs.get(i).size(0) != rows) {
          throw new NoProof("the first dimension of " + output + " is not the batch");
        }
        if (Texts.isPadded(outputs.get(i))) {
          throw new NoProof(output + " is padded to the longest text in the batch");
        }
      }
      return new Verdict.Apart(walk.leastRows());
    } catch (NoProof e) {
      return new Verdict.MayMix(String.valueOf(e.getMessage()));
    }
  }
}
