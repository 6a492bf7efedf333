package dev.slipstream.model.analysis;

/**
 * A node may mix rows, or its shapes cannot be told. The message continues a sentence that starts
 * with the node.
 */
public final class AnalysisException extends RuntimeException {
  private static final long serialVersionUID = 1;

  AnalysisException(String message) {
    super(message, null, false, false);
  }

  static AnalysisException acrossRows() {
    return new AnalysisException("works along the batch");
  }

  static AnalysisException byPosition() {
    return new AnalysisException("treats a row by its place in the batch");
  }

  static AnalysisException byBatchSize() {
    return new AnalysisException("computes with the size of the batch");
  }
}
