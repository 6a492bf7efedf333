/**
 * Internal. A flat list of launches over one arena: what the compiler and a user's kernels give the
 * runtime.
 */
package dev.slipstream.gpu.plan;
