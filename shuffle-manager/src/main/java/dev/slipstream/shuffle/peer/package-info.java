/**
 * Internal. Who an executor is, the handshake in which a reader picks a transport to it, and the
 * table of peers.
 */
package dev.slipstream.shuffle.peer;
