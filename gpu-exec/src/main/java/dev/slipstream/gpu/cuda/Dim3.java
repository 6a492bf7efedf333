package dev.slipstream.gpu.cuda;

/** The size of a grid, in blocks, or of a block, in threads. */
public record Dim3(int x, int y, int z) {
  public static Dim3 of(int x) {
    return new Dim3(x, 1, 1);
  }

  @Override
  public String toString() {
    return x + "x" + y + "x" + z;
  }
}
