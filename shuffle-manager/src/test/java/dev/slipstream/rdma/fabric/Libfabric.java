package dev.slipstream.rdma.fabric;

import dev.slipstream.rdma.RdmaException;
import org.junit.jupiter.api.extension.ConditionEvaluationResult;
import org.junit.jupiter.api.extension.ExecutionCondition;
import org.junit.jupiter.api.extension.ExtensionContext;

/** Skips tests on a host that could not build or load our library over libfabric. */
public final class Libfabric implements ExecutionCondition {
  @Override
  public ConditionEvaluationResult evaluateExecutionCondition(ExtensionContext context) {
    try {
      FabricLibrary.require();
      return ConditionEvaluationResult.enabled("libfabric loads");
    } catch (RdmaException e) {
      return ConditionEvaluationResult.disabled("needs gcc and libfabric: " + e.getMessage());
    }
  }
}
