/** Internal. Reads an arena on another host with one-sided RDMA reads. */
package dev.slipstream.shuffle.transport.rdma;
