/**
 * Internal. The compiler's intermediate representation: operations on buffers, and their constants.
 */
package dev.slipstream.gpu.compiler.ir;
