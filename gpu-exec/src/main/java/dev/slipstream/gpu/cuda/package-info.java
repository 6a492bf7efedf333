/**
 * Internal. The CUDA driver API with its graphs, and the optional cuBLAS and NVRTC. Start at {@link
 * dev.slipstream.gpu.cuda.CudaDriver#load}.
 *
 * <p>Every call makes its context current first, so any thread may use any resource, one at a time.
 * Whoever creates a resource closes it: after the work that uses it has ended, after the graphs
 * that captured it, and before its context.
 */
package dev.slipstream.gpu.cuda;
