/** Internal. Matrix products by cuBLAS, where that is installed. */
package dev.slipstream.gpu.cuda.cublas;
