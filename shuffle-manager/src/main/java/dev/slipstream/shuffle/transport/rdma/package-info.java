/**
 * Internal. Reads an arena on another host with one-sided RDMA reads.
 *
 * <p>No peer can write, because the shuffle never opens a device with {@code allowRemoteWrites}. A
 * verbs key is chosen by the device and can be guessed, so the barrier to reading is the arena's
 * token, which admits a queue pair. On EFA a stranger who guesses a key can read the arena, and so
 * the token too. That is of no use without Spark's channel or a connection's random tag.
 *
 * <p>The memory budget counts only the buffers that we register. A provider's own queues and
 * buffers are outside it, and on libfabric's {@code tcp} they come to about 1 GiB for 1,000 peers.
 */
package dev.slipstream.shuffle.transport.rdma;
