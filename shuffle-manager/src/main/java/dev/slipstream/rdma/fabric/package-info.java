/**
 * Internal. The provider for all that libfabric drives, over connections or reliable datagrams.
 *
 * <p>The workarounds follow libfabric's source, at 1.17 and for EFA at 2.6, which shows more than
 * its manuals. Neither EFA nor an {@code auth_key} has ever run.
 *
 * <p>On EFA cards that have RDMA read, every region can be read by its key, even one that was
 * registered only for our own reads to land in.
 *
 * <p>On {@code tcp}, a message that finds no receive blocks its connection and keeps the device's
 * thread busy, so users must keep receives posted. At 2.6 that provider nests its {@code epoll}
 * sets, and Linux then allows a device about 100 connected endpoints. Datagrams have no such limit.
 */
package dev.slipstream.rdma.fabric;
