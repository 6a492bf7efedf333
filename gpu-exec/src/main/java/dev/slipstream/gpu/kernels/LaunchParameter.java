package dev.slipstream.gpu.kernels;

import java.io.Serializable;

/** One argument of a launch, before the batch's size and the buffers' places are known. */
sealed interface LaunchParameter extends Serializable {
  /** The address of a column, a scratch buffer or a constant. */
  record Buffer(String name) implements LaunchParameter {}

  /** The low {@code bytes} bytes of {@code bits}. */
  record Literal(long bits, int bytes) implements LaunchParameter {}

  /** A count, as an {@code int}. */
  record Counted(Count count) implements LaunchParameter {}

  /** The address of the {@code int} by which a kernel fails its batch. */
  record ErrorFlag() implements LaunchParameter {}
}
