package dev.slipstream.model.onnx;

import dev.slipstream.model.tensor.Shape;
import java.util.Optional;

/**
 * What a graph declares about an input or output.
 *
 * @param dataType one of {@link OnnxDataTypes}; 0 for what is no dense tensor
 * @param shape empty if even the rank is left open
 */
public record ValueInfo(String name, int dataType, Optional<Shape> shape) {}
