/**
 * Internal. The interface for reading another executor's arena. Each transport has a package below,
 * and the handshake in {@code shuffle.peer} picks one. Nothing that a read returns is trusted
 * before it is verified.
 */
package dev.slipstream.shuffle.transport;
