package dev.slipstream.gpu.compiler.ir;

import dev.slipstream.gpu.plan.KernelArgument;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Arrays;

/** Writes a kernel's parameter: a number, or a struct of 4-byte members. */
public final class StructWriter {
  /** The most that all parameters of a kernel may take together. */
  private static final int MAX_BYTES = 4096;

  private final ByteBuffer bytes = ByteBuffer.allocate(MAX_BYTES).order(ByteOrder.LITTLE_ENDIAN);

  public static KernelArgument.ByValue of(int value) {
    return new StructWriter().putInt(value).argument();
  }

  public static KernelArgument.ByValue ofFloat(float value) {
    return new StructWriter().putFloat(value).argument();
  }

  public static KernelArgument.ByValue of(StridedLayout layout) {
    return layout.writeTo(new StructWriter()).argument();
  }

  public StructWriter putInt(int value) {
    bytes.putInt(value);
    return this;
  }

  public StructWriter putFloat(float value) {
    bytes.putFloat(value);
    return this;
  }

  /** Leaves this many members zero. */
  public StructWriter skip(int members) {
    bytes.position(bytes.position() + members * Integer.BYTES);
    return this;
  }

  public KernelArgument.ByValue argument() {
    return new KernelArgument.ByValue(
        ByteBuffer.wrap(Arrays.copyOf(bytes.array(), bytes.position()))
            .order(ByteOrder.LITTLE_ENDIAN));
  }
}
