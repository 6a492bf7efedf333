/** Internal. Flat lists of launches over one arena, and the compiler from ONNX to them. */
package dev.slipstream.gpu.plan;
