/** Internal. Runs batches: on a GPU as replayed graphs where it can, and on the CPU where not. */
package dev.slipstream.gpu.exec;
