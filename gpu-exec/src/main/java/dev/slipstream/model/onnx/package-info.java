/** Internal. Reads ONNX files, with neither Spark nor ONNX Runtime. */
package dev.slipstream.model.onnx;
