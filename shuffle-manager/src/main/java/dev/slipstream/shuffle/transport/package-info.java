/**
 * Internal. How executors meet, and how one then reads another's arena: by shared memory or RDMA.
 * Nothing that these reads return is trusted before it is verified.
 */
package dev.slipstream.shuffle.transport;
