/** Internal. Reads an arena on this host: our own, or a peer's through shared memory. */
package dev.slipstream.shuffle.transport.shm;
