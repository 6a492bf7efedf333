/** Internal. ONNX Runtime as an engine, and the rules that keep rows apart on any engine. */
package dev.slipstream.gpu.cpu;
