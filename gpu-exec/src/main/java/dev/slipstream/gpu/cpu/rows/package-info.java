/**
 * Internal. Proves that a graph keeps the rows of a batch apart, by following the batch axis
 * through its operators. Whatever no rule covers counts as mixing them.
 */
package dev.slipstream.gpu.cpu.rows;
