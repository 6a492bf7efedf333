/** Internal. Runs a model on the CPU, with the ONNX Runtime that is nested in the jar. */
package dev.slipstream.model.cpu;
