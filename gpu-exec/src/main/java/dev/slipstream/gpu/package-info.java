/** The place of the GPU executor. It has no code yet. */
package dev.slipstream.gpu;
