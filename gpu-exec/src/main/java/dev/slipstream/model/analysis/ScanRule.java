package dev.slipstream.model.analysis;

import java.util.ArrayList;
import java.util.List;

/** Scan, with which scikit-learn measures the distances to its training rows. */
final class ScanRule {
  private ScanRule() {}

  static void addTo(ShapeRuleTable rules) {
    rules.many("Scan", ScanRule::scan);
  }

  /** If one step leaves its states as they were known, then so does any number of steps. */
  private static List<TensorInfo> scan(NodeContext call) {
    int count = call.node().inputs().size();
    int states = count - Math.toIntExact(call.integer("num_scan_inputs", 0));
    List<TensorInfo> inputs = new ArrayList<>();
    long steps = 0;
    for (int i = 0; i < count; i++) {
      TensorInfo input = call.data(i).mapped();
      if (i >= states) {
        int axis = input.withinRow(call.entry("scan_input_axes", i - states, 0));
        steps = input.size(axis);
        input = input.spliced(axis, 1, List.of());
      }
      inputs.add(input);
    }
    List<TensorInfo> outputs =
        new ArrayList<>(call.analysis().analyzeSubgraph(call.node().subgraphs().get(0), inputs));
    if (outputs.stream().anyMatch(TensorInfo::holdsBatchSize)) {
      throw AnalysisException.byBatchSize();
    }
    outputs.replaceAll(TensorInfo::mapped);
    if (!outputs.subList(0, states).equals(inputs.subList(0, states))) {
      throw new AnalysisException("changes where its state has the rows");
    }
    for (int i = states; i < outputs.size(); i++) {
      long axis = call.entry("scan_output_axes", i - states, 0);
      outputs.set(i, outputs.get(i).inserted(axis, steps));
    }
    return outputs;
  }
}
