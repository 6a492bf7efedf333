package dev.slipstream.gpu.plan;

import java.util.List;

/** One launch. */
public sealed interface LaunchStep {
  /** The size of a grid or a block. */
  record Dimensions(int x, int y, int z) {}

  /** A kernel of the program's image. */
  record Kernel(
      String name,
      Dimensions grid,
      Dimensions block,
      int sharedBytes,
      List<KernelArgument> arguments)
      implements LaunchStep {}

  /** How a product's matrices are stored. With halves, just the second factor is transposed. */
  enum Storage {
    FLOATS,
    HALF_FACTORS,
    HALVES
  }

  /**
   * Row-major: {@code c[m, n] = alpha * op(a)[m, k] * op(b)[k, n]}. It is cuBLAS's where that is
   * installed, and {@code ours} where not.
   */
  record MatrixProduct(
      KernelArgument.Pointer a,
      boolean transposeA,
      KernelArgument.Pointer b,
      boolean transposeB,
      KernelArgument.Pointer c,
      int m,
      int n,
      int k,
      float alpha,
      Storage storage,
      Kernel ours)
      implements LaunchStep {}
}
