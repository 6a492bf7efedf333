/** Internal. The raw calls of NVIDIA's driver, and the search for its libraries. */
package dev.slipstream.gpu.cuda.driver;
