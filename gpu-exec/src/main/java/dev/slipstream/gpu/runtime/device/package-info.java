/**
 * Internal. One GPU: its memory budget, the weights on it, and the slots that capture and replay
 * graphs.
 */
package dev.slipstream.gpu.runtime.device;
