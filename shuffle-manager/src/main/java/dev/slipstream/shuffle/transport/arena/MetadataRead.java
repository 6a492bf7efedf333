package dev.slipstream.shuffle.transport.arena;

import dev.slipstream.shuffle.store.arena.ArenaLayout;
import java.io.IOException;
import java.nio.ByteBuffer;

/**
 * A read that serves to find blocks. What is read next depends on what it brings.
 *
 * @param isLookup whether it reads the directory
 */
record MetadataRead(ReadList reads, boolean isLookup, MetadataParser parser) {
  /** Gets the bytes that were read, from position 0. */
  @FunctionalInterface
  interface MetadataParser {
    void parse(ByteBuffer copy) throws IOException;
  }

  ArenaAccess.PendingRead start(ArenaAccess access) throws IOException {
    return isLookup ? access.startLookup(reads) : access.start(reads);
  }

  void finish(ArenaAccess.PendingRead pending) throws IOException {
    byte[] copy = new byte[reads.bytes()];
    pending.finish(copy);
    parser.parse(ArenaLayout.wrap(copy));
  }
}
