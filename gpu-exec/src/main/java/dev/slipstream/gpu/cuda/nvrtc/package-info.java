/** Internal. Compiles a user's CUDA source with NVRTC, where that is installed. */
package dev.slipstream.gpu.cuda.nvrtc;
