/**
 * Internal. RDMA in terms that no provider owns. It knows nothing of Spark.
 *
 * <p>A {@link dev.slipstream.rdma.RdmaProvider} opens a {@link dev.slipstream.rdma.RdmaDevice},
 * which owns registered {@link dev.slipstream.rdma.MemoryRegion}s and {@link
 * dev.slipstream.rdma.RdmaEndpoint}s. What a device, a link or a peer does wrong is an {@link
 * dev.slipstream.rdma.RdmaException}; a mistake in an argument is an unchecked exception.
 */
package dev.slipstream.rdma;
