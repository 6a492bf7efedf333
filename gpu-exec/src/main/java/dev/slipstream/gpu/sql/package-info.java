/** Public. Makes a user's own kernels a SQL function. */
package dev.slipstream.gpu.sql;
