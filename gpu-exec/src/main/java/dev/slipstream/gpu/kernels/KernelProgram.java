package dev.slipstream.gpu.kernels;

import static dev.slipstream.gpu.kernels.ArgumentChecks.require;

import dev.slipstream.model.tensor.ElementType;
import dev.slipstream.model.tensor.ModelPort;
import dev.slipstream.model.tensor.ModelSignature;
import dev.slipstream.model.tensor.Shape;
import java.io.Serializable;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import java.util.function.Consumer;
import java.util.stream.Collectors;

/**
 * A user's CUDA kernels, the columns that they read and write, and the launches that make one
 * batch. It is immutable. Building one needs no GPU, and refuses what is wrong on any GPU with an
 * {@link IllegalArgumentException}: an unknown buffer, a missing grid, a block that is too large,
 * or a truncated cubin. Running one needs a GPU. Where there is none, or {@code
 * spark.slipstream.gpu.mode} is {@code off}, the task fails and says why.
 *
 * <p>A column is a dense, row-major buffer, and every buffer starts at a multiple of 256 bytes.
 * Kernels may overwrite the inputs. Outputs and scratch buffers start with any content.
 *
 * <p>A batch is padded to a power of two, at most 4,096, with copies of its last row. Larger
 * batches are split, and so are those whose buffers would pass 256 MiB or whose grid would pass
 * CUDA's limits. So a row's outputs must depend on that row alone.
 *
 * <p>The first batch of each size runs plainly and is captured. Later ones replay that graph, with
 * the same arguments and addresses. Several batches run at once, each in its own buffers. They
 * share the constants and the {@code __device__} variables, and both are loaded afresh after an
 * eviction, so keep no state in them.
 *
 * <p>Source that does not compile, an unknown kernel, or arguments of the wrong number or size fail
 * the task at its first batch. When device memory is short, other programs are evicted, then
 * batches shrink, and then the task fails. An illegal address, or another error that CUDA cannot
 * recover from, fails the task and ends the executor, unless that is also the driver. Nothing
 * checks that a kernel stays within its buffers, and a kernel that never ends keeps its task from
 * ending.
 */
public final class KernelProgram implements Serializable {
  private static final long serialVersionUID = 1;

  /** What a column or a scratch buffer holds. */
  public enum Type {
    /** {@code float}. */
    FLOAT(ElementType.FLOAT),
    /** {@code double}. */
    DOUBLE(ElementType.DOUBLE),
    /** {@code signed char}. */
    BYTE(ElementType.INT8),
    /** {@code short}. */
    SHORT(ElementType.INT16),
    /** {@code int}. */
    INT(ElementType.INT32),
    /** {@code long long}. */
    LONG(ElementType.INT64),
    /** {@code bool}, of one byte. */
    BOOLEAN(ElementType.BOOL);

    private final ElementType element;

    Type(ElementType element) {
      this.element = element;
    }
  }

  private final ProgramDefinition definition;
  private final String fingerprint;

  private KernelProgram(ProgramDefinition definition) {
    this.definition = definition;
    this.fingerprint = definition.fingerprint();
  }

  /**
   * Starts from CUDA C++ with no {@code #include}. Each executor compiles it with NVRTC 12 or 13,
   * once for each kind of card. NVRTC is looked for on the linker's path, in {@code
   * $CUDA_HOME/lib64}, and where pip puts it. The system property {@code slipstream.nvrtc.library}
   * names another file.
   */
  public static Builder fromSource(String source) {
    require(source.contains("__global__"), "the CUDA source has no __global__ function");
    return new Builder(new ProgramDefinition.Code(true, text(source)));
  }

  /**
   * Starts from PTX, as {@code nvcc --ptx} writes it. The executors need a driver at least as new
   * as that nvcc.
   */
  public static Builder fromPtx(String ptx) {
    require(
        ptx.contains(".version") && ptx.contains(".entry"),
        "this is not the PTX of a kernel: it lacks .version or .entry");
    return new Builder(new ProgramDefinition.Code(false, text(ptx)));
  }

  /** Starts from a cubin, as {@code nvcc --cubin} writes it for the executors' cards. */
  public static Builder fromCubin(byte[] cubin) {
    byte[] copy = cubin.clone();
    CubinCheck.requireWhole(copy);
    return new Builder(new ProgramDefinition.Code(false, copy));
  }

  /** The columns in and out. The returned type is internal, and may change in any release. */
  public ModelSignature signature() {
    return definition.signature();
  }

  ProgramDefinition definition() {
    return definition;
  }

  @Override
  public boolean equals(Object other) {
    return other instanceof KernelProgram program && fingerprint.equals(program.fingerprint);
  }

  @Override
  public int hashCode() {
    return fingerprint.hashCode();
  }

  @Override
  public String toString() {
    return definition.launches().stream()
        .map(Launch.Spec::kernel)
        .distinct()
        .collect(Collectors.joining(", ", "kernels [", "]"));
  }

  private static byte[] text(String code) {
    require(code.indexOf('\0') < 0, "the kernels' text has a NUL character");
    return code.getBytes(StandardCharsets.UTF_8);
  }

  /**
   * Collects a program. Inputs, outputs, scratch buffers and constants share one set of names. The
   * inputs are the SQL function's arguments, in order. One output is its value, and several make a
   * struct.
   */
  public static final class Builder {
    private final ProgramDefinition.Code code;
    private final Set<String> names = new HashSet<>();
    private final List<ModelPort> inputs = new ArrayList<>();
    private final List<ModelPort> outputs = new ArrayList<>();
    private final List<ProgramDefinition.Scratch> scratch = new ArrayList<>();
    private final List<ProgramDefinition.Constant> constants = new ArrayList<>();
    private final List<Launch.Spec> launches = new ArrayList<>();

    private Builder(ProgramDefinition.Code code) {
      this.code = code;
    }

    /** Adds an argument of the SQL function that is one value a row. */
    public Builder input(String name, Type type) {
      inputs.add(new ModelPort(claim(name), type.element, Shape.of(Shape.ANY)));
      return this;
    }

    /** Adds an argument of the SQL function that is an array of this length. */
    public Builder input(String name, Type type, int length) {
      inputs.add(array(name, type, length));
      return this;
    }

    /** Adds a result that is one value a row. */
    public Builder output(String name, Type type) {
      outputs.add(new ModelPort(claim(name), type.element, Shape.of(Shape.ANY)));
      return this;
    }

    /** Adds a result that is an array of this length. */
    public Builder output(String name, Type type, int length) {
      outputs.add(array(name, type, length));
      return this;
    }

    /** Adds device memory through which the launches of one batch pass values. */
    public Builder scratch(String name, Type type, Count elements) {
      Objects.requireNonNull(elements, "elements");
      scratch.add(new ProgramDefinition.Scratch(claim(name), type.element, elements));
      return this;
    }

    /** Adds data that is uploaded once for each device. Kernels must not write to it. */
    public Builder constant(String name, byte[] bytes) {
      require(bytes.length > 0, "the constant '" + name + "' is empty");
      constants.add(new ProgramDefinition.Constant(claim(name), bytes.clone()));
      return this;
    }

    /** Adds a constant array of {@code float}. */
    public Builder constant(String name, float[] values) {
      return constant(name, values.length, Float.BYTES, to -> to.asFloatBuffer().put(values));
    }

    /** Adds a constant array of {@code double}. */
    public Builder constant(String name, double[] values) {
      return constant(name, values.length, Double.BYTES, to -> to.asDoubleBuffer().put(values));
    }

    /** Adds a constant array of {@code int}. */
    public Builder constant(String name, int[] values) {
      return constant(name, values.length, Integer.BYTES, to -> to.asIntBuffer().put(values));
    }

    /** Adds a constant array of {@code long long}. */
    public Builder constant(String name, long[] values) {
      return constant(name, values.length, Long.BYTES, to -> to.asLongBuffer().put(values));
    }

    private Builder constant(String name, int length, int width, Consumer<ByteBuffer> writer) {
      require(
          (long) length * width <= Integer.MAX_VALUE,
          "the constant '" + name + "' is larger than 2 GiB");
      ByteBuffer bytes = ByteBuffer.allocate(length * width).order(ByteOrder.LITTLE_ENDIAN);
      writer.accept(bytes);
      return constant(name, bytes.array());
    }

    /** Adds a launch. Each starts when the one before it has ended. */
    public Builder launch(Launch launch) {
      launches.add(launch.spec());
      return this;
    }

    /** Checks that the parts fit together. */
    public KernelProgram build() {
      ModelSignature signature = new ModelSignature(inputs, outputs);
      ProgramDefinition definition =
          new ProgramDefinition(
              code, signature, List.copyOf(scratch), List.copyOf(constants), List.copyOf(launches));
      ProgramValidator.run(definition, names);
      return new KernelProgram(definition);
    }

    private ModelPort array(String name, Type type, int length) {
      ArgumentChecks.positive("the length of '" + name + "'", length);
      return new ModelPort(claim(name), type.element, Shape.of(Shape.ANY, length));
    }

    private String claim(String name) {
      require(!name.isBlank(), "a buffer's name is blank");
      require(names.add(name), "two buffers are named '" + name + "'");
      return name;
    }
  }
}
