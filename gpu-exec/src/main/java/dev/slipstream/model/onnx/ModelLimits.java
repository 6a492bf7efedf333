package dev.slipstream.model.onnx;

/** The most that a model may have, far above any real export. */
enum ModelLimits {
  /** Nodes, attributes, tensors, dimensions of ports: all that the reader makes an object of. */
  PARTS(1_000_000, "parts"),
  NODES(100_000, "nodes, with its functions inlined"),
  PORTS(10_000, "inputs or outputs in one graph"),
  RANK(64, "dimensions in one tensor"),
  /** ONNX Runtime's parser stops at 100 levels of messages, and a subgraph takes three. */
  GRAPH_DEPTH(34, "levels of nested graphs"),
  CALL_DEPTH(100, "levels of functions that call functions"),
  SIDE_FILES(10_000, "side files"),
  SIDE_FILE_READS(16, "times a side file's bytes in the tensors that it reads from there");

  private final int most;
  private final String what;

  ModelLimits(int most, String what) {
    this.most = most;
    this.what = what;
  }

  void check(long count) throws ModelException {
    if (count > most) {
      throw new ModelException("the model has more than " + most + " " + what);
    }
  }
}
