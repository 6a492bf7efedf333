package dev.slipstream.shuffle.transport.arena;

import dev.slipstream.shuffle.store.arena.ArenaLayout;

/**
 * How to name an arena to its owner's device.
 *
 * @param kind the provider, and whether it uses datagrams, which a reader must have too
 * @param contiguous if not, each segment's addresses start again at {@code address}
 * @param firstKey to the segment that holds all other keys
 */
public record RdmaLocation(String kind, boolean contiguous, long address, long firstKey) {
  public long addressOf(long offset, ArenaLayout layout) {
    return address + (contiguous ? offset : offset % layout.segmentBytes());
  }
}
