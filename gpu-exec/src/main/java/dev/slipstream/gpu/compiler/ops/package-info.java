/**
 * Internal. Lowers each ONNX operator to operations. Shapes and axes come from {@code
 * model.analysis}.
 */
package dev.slipstream.gpu.compiler.ops;
