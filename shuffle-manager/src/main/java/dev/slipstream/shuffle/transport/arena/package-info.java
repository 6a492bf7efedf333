/** One-sided reads of an executor's arena, which {@code shm} and {@code rdma} carry out. */
package dev.slipstream.shuffle.transport.arena;
