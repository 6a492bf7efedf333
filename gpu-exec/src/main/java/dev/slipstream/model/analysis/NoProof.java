package dev.slipstream.model.analysis;

/**
 * A node may mix rows, or its shapes cannot be told. The message continues a sentence that starts
 * with the node.
 */
public final class NoProof extends RuntimeException {
  private static final long serialVersionUID = 1;

  NoProof(String message) {
    super(message, null, false, false);
  }

  static NoProof acrossRows() {
    return new NoProof("works along the batch");
  }

  static NoProof byPosition() {
    return new NoProof("treats a row by its place in the batch");
  }

  static NoProof byBatchSize() {
    return new NoProof("computes with the size of the batch");
  }
}
