package dev.slipstream.model.onnx;

import dev.slipstream.model.tensor.Shape;
import dev.slipstream.model.tensor.Tensor;
import java.util.Optional;

/** A tensor in a model's file: an initializer, or an attribute's value. */
public sealed interface StoredTensor {
  /** One whose values are at hand. */
  record Loaded(Tensor tensor) implements StoredTensor {}

  /** One of FLOAT16, as INT16 with the same bits. */
  record Halves(Tensor bits) implements StoredTensor {}

  /** One whose values are not. The reason completes "the tensor ...". */
  record Unread(String reason, Optional<Shape> shape) implements StoredTensor {}
}
