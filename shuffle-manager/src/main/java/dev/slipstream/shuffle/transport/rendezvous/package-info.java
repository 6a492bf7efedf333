/** Internal. Moves blocks that are in files between hosts, as RDMA messages. */
package dev.slipstream.shuffle.transport.rendezvous;
