package dev.slipstream.gpu.compiler.ir;

import dev.slipstream.gpu.plan.Argument;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Arrays;

/** Writes a kernel's parameter: a number, or a struct of 4-byte members. */
public final class Struct {
  /** The most that all parameters of a kernel may take together. */
  private static final int MAX_BYTES = 4096;

  private final ByteBuffer bytes = ByteBuffer.allocate(MAX_BYTES).order(ByteOrder.LITTLE_ENDIAN);

  public static Argument.Value of(int value) {
    return new Struct().putInt(value).argument();
  }

  public static Argument.Value ofFloat(float value) {
    return new Struct().putFloat(value).argument();
  }

  public static Argument.Value of(Layout layout) {
    return layout.writeTo(new Struct()).argument();
  }

  public Struct putInt(int value) {
    bytes.putInt(value);
    return this;
  }

  public Struct putFloat(float value) {
    bytes.putFloat(value);
    return this;
  }

  /** Leaves this many members zero. */
  Struct skip(int members) {
    bytes.position(bytes.position() + members * Integer.BYTES);
    return this;
  }

  public Argument.Value argument() {
    return new Argument.Value(
        ByteBuffer.wrap(Arrays.copyOf(bytes.array(), bytes.position()))
            .order(ByteOrder.LITTLE_ENDIAN));
  }
}
