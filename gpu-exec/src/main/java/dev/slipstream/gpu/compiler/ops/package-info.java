/**
 * Internal. Lowers each ONNX operator to operations. Shapes and axes come from {@code
 * model.analysis}.
 *
 * <p>A new operator needs its shape rule there, which alone lets it run in batches on the CPU, and
 * a lowering in one of the {@code *Lowerings} classes. The kernels are in {@code
 * native/src/main/cuda}. {@code OnnxOperatorTest} then runs ONNX's own cases for it.
 *
 * <p>Answers follow ONNX Runtime, also for NaN and ties. Sums are taken in another order, which
 * depends on the batch size. FLOAT16 is widened to fp32, and only a Cast to it rounds, so a model
 * that was saved in fp16 agrees with the CPU to about three digits.
 */
package dev.slipstream.gpu.compiler.ops;
