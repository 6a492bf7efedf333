/**
 * Internal. The shape rules of ONNX's operators, which also follow the batch axis. They prove that
 * a graph keeps the rows of a batch apart, and give the GPU compiler its shapes and axes. Whatever
 * no rule covers counts as mixing rows. A new operator gets its rule in one of the classes that the
 * rule table lists.
 */
package dev.slipstream.model.analysis;
