package dev.slipstream.gpu.kernels;

import static dev.slipstream.gpu.kernels.ArgumentChecks.require;

import java.io.Serializable;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/**
 * One launch of a kernel. It is immutable: each method returns a changed copy. Arguments are added
 * in the order of the kernel's parameters.
 */
public final class Launch implements Serializable {
  private static final long serialVersionUID = 1;

  /** What every card grants a kernel that has not opted in to more. */
  private static final int MAX_SHARED_BYTES = 48 * 1024;

  private static final int MAX_BLOCK_THREADS = 1024;
  private static final int MAX_BLOCK_DEPTH = 64;

  record Spec(
      String kernel,
      List<Count> grid,
      List<Integer> block,
      int sharedBytes,
      List<LaunchParameter> parameters)
      implements Serializable {}

  private final Spec spec;

  private Launch(Spec spec) {
    this.spec = spec;
  }

  /**
   * Names the kernel as the image does: declare it {@code extern "C"}, or give the mangled name.
   */
  public static Launch of(String kernel) {
    require(kernel.matches("[A-Za-z_$][\\w$]*"), "'" + kernel + "' is not a kernel's name");
    return new Launch(new Spec(kernel, List.of(), List.of(), 0, List.of()));
  }

  /** The number of blocks, in one to three dimensions. */
  public Launch grid(Count... blocks) {
    requireDimensions("grid", blocks.length);
    return new Launch(
        new Spec(spec.kernel, List.of(blocks), spec.block, spec.sharedBytes, spec.parameters));
  }

  /** The number of threads in a block, in one to three dimensions. */
  public Launch block(int... threads) {
    requireDimensions("block", threads.length);
    long total = 1;
    for (int size : threads) {
      total *= ArgumentChecks.positive("each dimension of the block of " + spec.kernel, size);
      require(
          total <= MAX_BLOCK_THREADS && (threads.length < 3 || threads[2] <= MAX_BLOCK_DEPTH),
          "the block of %s is %s, but CUDA allows %d threads in all and %d along z"
              .formatted(
                  spec.kernel, Arrays.toString(threads), MAX_BLOCK_THREADS, MAX_BLOCK_DEPTH));
    }
    List<Integer> block = IntStream.of(threads).boxed().toList();
    return new Launch(new Spec(spec.kernel, spec.grid, block, spec.sharedBytes, spec.parameters));
  }

  /** Dynamic shared memory for each block, up to 48 KiB. */
  public Launch sharedBytes(int bytes) {
    require(
        bytes >= 0 && bytes <= MAX_SHARED_BYTES,
        "%s asks for %d bytes of shared memory, but may have 0 to %d"
            .formatted(spec.kernel, bytes, MAX_SHARED_BYTES));
    return new Launch(new Spec(spec.kernel, spec.grid, spec.block, bytes, spec.parameters));
  }

  /** Adds a pointer to the input, output, scratch buffer or constant of this name. */
  public Launch buffer(String name) {
    return with(new LaunchParameter.Buffer(name));
  }

  /** Adds an {@code int} that may depend on the batch, such as {@link Count#rows}. */
  public Launch count(Count count) {
    return with(new LaunchParameter.Counted(Objects.requireNonNull(count, "count")));
  }

  /** Adds an {@code int}. */
  public Launch intValue(int value) {
    return with(new LaunchParameter.Literal(value, Integer.BYTES));
  }

  /** Adds a {@code long long}. */
  public Launch longValue(long value) {
    return with(new LaunchParameter.Literal(value, Long.BYTES));
  }

  /** Adds a {@code float}. */
  public Launch floatValue(float value) {
    return with(new LaunchParameter.Literal(Float.floatToRawIntBits(value), Float.BYTES));
  }

  /** Adds a {@code double}. */
  public Launch doubleValue(double value) {
    return with(new LaunchParameter.Literal(Double.doubleToRawLongBits(value), Double.BYTES));
  }

  /**
   * Adds an {@code int*} that is zero when the batch starts. A kernel that finds an index out of
   * range sets it to anything else, and the batch fails.
   */
  public Launch errorFlag() {
    return with(new LaunchParameter.ErrorFlag());
  }

  Spec spec() {
    return spec;
  }

  private Launch with(LaunchParameter parameter) {
    List<LaunchParameter> parameters =
        Stream.concat(spec.parameters.stream(), Stream.of(parameter)).toList();
    return new Launch(new Spec(spec.kernel, spec.grid, spec.block, spec.sharedBytes, parameters));
  }

  private void requireDimensions(String what, int dimensions) {
    require(
        dimensions >= 1 && dimensions <= 3,
        "the " + what + " of " + spec.kernel + " needs 1 to 3 dimensions, but has " + dimensions);
  }
}
