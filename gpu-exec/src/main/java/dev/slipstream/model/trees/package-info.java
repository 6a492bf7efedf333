/** Walks tree ensembles on the CPU, several times as fast as ONNX Runtime's one thread does. */
package dev.slipstream.model.trees;
