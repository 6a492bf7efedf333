/**
 * Public. Describes a user's own CUDA kernels, which then run with the batching, capture and replay
 * of a model. Start at {@link dev.slipstream.gpu.kernels.KernelProgram}.
 */
package dev.slipstream.gpu.kernels;
