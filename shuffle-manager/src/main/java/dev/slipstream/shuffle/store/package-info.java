/**
 * Internal. Where map output lives: the arena and its layout, which peers read directly, and
 * Spark's shuffle files for what does not fit.
 */
package dev.slipstream.shuffle.store;
