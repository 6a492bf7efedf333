/**
 * Internal. All code that calls ONNX Runtime. It is defined by the class loader of ONNX Runtime's
 * nested jar, so no other package may refer to it except by name.
 *
 * <p>An upgrade must check three things that rely on more than its public Java API. {@code OrtCApi}
 * calls its C API through handles that the Java API keeps to itself, {@code SessionMemory} knows a
 * full arena by the text of the error, and {@code plugin/packaging.xml} renames its library. {@code
 * OrtInternalsTest} fails on any other version until then.
 */
package dev.slipstream.model.cpu.ort;
