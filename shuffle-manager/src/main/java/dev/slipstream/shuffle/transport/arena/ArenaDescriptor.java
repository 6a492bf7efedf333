package dev.slipstream.shuffle.transport.arena;

import dev.slipstream.natives.SharedMemory;
import dev.slipstream.shuffle.store.arena.Arena;
import dev.slipstream.shuffle.store.arena.ArenaLayout;
import java.util.HexFormat;
import org.jspecify.annotations.Nullable;

/**
 * How to reach an arena.
 *
 * @param token in hexadecimal
 * @param rdma null if the owner has no device
 */
public record ArenaDescriptor(
    ArenaLayout layout, String token, SharedMemory.Location location, @Nullable RdmaLocation rdma) {
  /** Call while the arena is open. */
  public static ArenaDescriptor of(Arena arena, @Nullable RdmaLocation rdma) {
    return new ArenaDescriptor(
        arena.layout(), HexFormat.of().formatHex(arena.token()), arena.memory().location(), rdma);
  }

  public byte[] tokenBytes() {
    return HexFormat.of().parseHex(token);
  }

  @Override
  public String toString() {
    return layout + " at " + location;
  }
}
