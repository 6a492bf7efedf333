package dev.slipstream.model.analysis;

import java.util.ArrayList;
import java.util.List;

/** Scan, with which scikit-learn measures the distances to its training rows. */
final class Scans {
  private Scans() {}

  static void addTo(RuleTable rules) {
    rules.many("Scan", Scans::scan);
  }

  /** If one step leaves its states as they were known, then so does any number of steps. */
  private static List<Value> scan(Call call) {
    int count = call.node().inputs().size();
    int states = count - Math.toIntExact(call.integer("num_scan_inputs", 0));
    List<Value> inputs = new ArrayList<>();
    long steps = 0;
    for (int i = 0; i < count; i++) {
      Value input = call.data(i).mapped();
      if (i >= states) {
        int axis = input.withinRow(call.entry("scan_input_axes", i - states, 0));
        steps = input.size(axis);
        input = input.spliced(axis, 1, List.of());
      }
      inputs.add(input);
    }
    List<Value> outputs = new ArrayList<>(call.walk().into(call.node().subgraphs().get(0), inputs));
    if (outputs.stream().anyMatch(Value::holdsBatchSize)) {
      throw NoProof.byBatchSize();
    }
    outputs.replaceAll(Value::mapped);
    if (!outputs.subList(0, states).equals(inputs.subList(0, states))) {
      throw new NoProof("changes where its state has the rows");
    }
    for (int i = states; i < outputs.size(); i++) {
      long axis = call.entry("scan_output_axes", i - states, 0);
      outputs.set(i, outputs.get(i).inserted(axis, steps));
    }
    return outputs;
  }
}
