/**
 * Internal. All code that calls ONNX Runtime. It is defined by the class loader of ONNX Runtime's
 * nested jar, so no other package may refer to it except by name.
 */
package dev.slipstream.model.cpu.ort;
