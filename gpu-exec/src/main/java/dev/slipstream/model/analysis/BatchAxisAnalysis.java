package dev.slipstream.model.analysis;

import dev.slipstream.model.onnx.OnnxGraph;
import dev.slipstream.model.tensor.Shape;
import java.util.List;

/** Follows the batch axis from a graph's inputs to its outputs. */
public final class BatchAxisAnalysis {
  private BatchAxisAnalysis() {}

  /**
   * Judges a graph for inputs of the given shapes, whose first dimensions are all the same fixed
   * size or all {@link Shape#ANY}.
   */
  public static RowIndependence follow(OnnxGraph graph, long opset, List<Shape> inputs) {
    long declared = inputs.get(0).get(0);
    long rows = declared == Shape.ANY ? TensorInfo.ANY_ROWS : declared;
    GraphAnalysis analysis = new GraphAnalysis(graph, opset, rows);
    try {
      List<TensorInfo> outputs =
          analysis.analyze(
              inputs.stream()
                  .map(shape -> new TensorInfo(shape.withRows(rows).dimensions(), 0, 1, null))
                  .toList());
      for (int i = 0; i < outputs.size(); i++) {
        String output = "output '" + graph.outputs().get(i).name() + "'";
        if (outputs.get(i).axis() != 0 || outputs.get(i).size(0) != rows) {
          throw new AnalysisException("the first dimension of " + output + " is not the batch");
        }
        if (TextRules.isPadded(outputs.get(i))) {
          throw new AnalysisException(output + " is padded to the longest text in the batch");
        }
      }
      return new RowIndependence.Proven(analysis.leastRows());
    } catch (AnalysisException e) {
      return new RowIndependence.Unproven(String.valueOf(e.getMessage()));
    }
  }
}
