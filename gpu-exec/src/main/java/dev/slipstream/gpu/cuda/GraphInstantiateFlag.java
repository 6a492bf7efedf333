package dev.slipstream.gpu.cuda;

/** An option of {@link CudaGraph#instantiate}. */
public enum GraphInstantiateFlag {
  /** Frees what the graph's allocation nodes left, before each launch. */
  AUTO_FREE_ON_LAUNCH(1),
  /** Uploads at once, so that the first launch is as quick as the rest. */
  UPLOAD(2),
  /** Lets kernels launch the graph, which may then hold only kernels, copies and fills. */
  DEVICE_LAUNCH(4),
  /** Runs each node at its own priority, not the stream's. */
  USE_NODE_PRIORITY(8);

  final int code;

  GraphInstantiateFlag(int code) {
    this.code = code;
  }
}
