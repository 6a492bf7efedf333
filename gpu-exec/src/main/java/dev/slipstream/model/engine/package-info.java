/**
 * Internal. The interface that runs a model's batches, and the wrapper that keeps rows apart on any
 * engine.
 */
package dev.slipstream.model.engine;
