/**
 * Internal. An executor's engines. They run batches on a GPU where they can, and on the CPU where
 * not.
 */
package dev.slipstream.gpu.runtime;
