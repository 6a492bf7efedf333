/** Internal. Places buffers in the arena, and turns operations into kernel launches. */
package dev.slipstream.gpu.compiler.codegen;
