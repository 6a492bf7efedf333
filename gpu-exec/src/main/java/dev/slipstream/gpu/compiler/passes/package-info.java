/** Internal. Rewrites operations into fewer and faster ones. */
package dev.slipstream.gpu.compiler.passes;
