package dev.slipstream.shuffle.transport.rdma;

import dev.slipstream.shuffle.store.arena.ArenaLayout;
import java.io.IOException;
import java.nio.ByteBuffer;

/** The newest copy of a peer's table of RDMA keys. Any thread may use it. */
final class SegmentKeys {
  private ByteBuffer table = ArenaLayout.wrap(new byte[ArenaLayout.KEY_TABLE_BYTES]);
  private long lastAsked;
  private long lastTaken;

  /** Call before a read of the table begins. Reads may end in another order. */
  synchronized long nextVersion() {
    return ++lastAsked;
  }

  synchronized void offer(long version, byte[] copy) {
    if (version > lastTaken) {
      lastTaken = version;
      table = ArenaLayout.wrap(copy);
    }
  }

  synchronized long keyOf(int segment) throws IOException {
    String why = "the owner could not register segment %d, or has given it back";
    return ArenaLayout.segmentKey(table, segment)
        .orElseThrow(() -> new IOException(why.formatted(segment)));
  }
}
