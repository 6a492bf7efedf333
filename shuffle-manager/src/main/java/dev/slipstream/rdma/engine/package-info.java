/**
 * Internal. All that providers have in common: states, queues, handlers, waiting and the device's
 * thread. A provider adds a {@link dev.slipstream.rdma.engine.NativeDevice} and a {@link
 * dev.slipstream.rdma.engine.ProviderChannel}.
 *
 * <p>Locks are taken in this order: the device's, the event loop's dispatch lock, an endpoint's,
 * then any that guards a single table or call. Handlers run with none.
 */
package dev.slipstream.rdma.engine;
