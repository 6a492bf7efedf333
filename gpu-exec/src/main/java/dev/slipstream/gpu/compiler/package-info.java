/**
 * Internal. Compiles an ONNX model to launches: {@code ops} lower its nodes to the {@code ir},
 * {@code passes} fuse that, and {@code codegen} emits it.
 */
package dev.slipstream.gpu.compiler;
