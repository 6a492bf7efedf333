package dev.slipstream.model.analysis;

import dev.slipstream.model.onnx.OnnxNode;
import dev.slipstream.model.onnx.StoredTensor;
import dev.slipstream.model.tensor.ElementType;
import dev.slipstream.model.tensor.Shape;
import dev.slipstream.model.tensor.Tensor;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;

/** Reads what the rules need to know about a graph's constants. */
public final class GraphConstants {
  /** Shapes, axes and pads are shorter than this. */
  static final int MAX_KNOWN_INTEGERS = 64;

  private GraphConstants() {}

  /** The output of a Constant node. */
  public static StoredTensor of(OnnxNode node) {
    if (node.attributes().size() != 1) {
      throw new IllegalArgumentException("it must have one attribute");
    }
    String name = node.attributes().keySet().iterator().next();
    Tensor tensor;
    if (name.startsWith("value_int")) {
      tensor = Tensor.zeros(ElementType.INT64, shape(name, node.integers(name)));
      node.integers(name).forEach(tensor.bytes()::putLong);
    } else if (name.startsWith("value_float")) {
      tensor = Tensor.zeros(ElementType.FLOAT, shape(name, node.floats(name)));
      node.floats(name).forEach(tensor.bytes()::putFloat);
    } else if (name.startsWith("value_string")) {
      tensor = Tensor.ofStrings(shape(name, node.strings(name)), node.strings(name));
    } else {
      return node.tensors(name).get(0);
    }
    return new StoredTensor.Loaded(tensor);
  }

  private static Shape shape(String attribute, List<?> elements) {
    if (attribute.endsWith("s")) {
      return Shape.of(elements.size());
    }
    if (elements.size() != 1) {
      throw new IllegalArgumentException(attribute + " must have one value");
    }
    return Shape.of();
  }

  static TensorInfo valueOf(Tensor tensor) {
    return valueOf(tensor, MAX_KNOWN_INTEGERS);
  }

  static TensorInfo valueOf(Tensor tensor, int mostKnown) {
    TensorInfo value = TensorInfo.constant(tensor.shape().dimensions());
    if (value.elements() > mostKnown) {
      return value;
    }
    ByteBuffer bytes = tensor.bytes();
    List<Long> integers = new ArrayList<>();
    for (int i = 0; i < value.elements(); i++) {
      switch (tensor.type()) {
        case INT64 -> integers.add(bytes.getLong());
        case INT32 -> integers.add((long) bytes.getInt());

        case BOOL -> integers.add((long) bytes.get());
        default -> {
          return value;
        }
      }
    }
    // Such a number would pass for the batch size.
    return integers.stream().anyMatch(TensorInfo::countsRows)
        ? value
        : value.withIntegers(integers);
  }
}
