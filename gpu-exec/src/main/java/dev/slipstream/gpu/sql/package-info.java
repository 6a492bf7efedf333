/**
 * Models and kernels as SQL functions. {@link dev.slipstream.gpu.sql.GpuFunctions} is public; the
 * rest is internal.
 */
package dev.slipstream.gpu.sql;
