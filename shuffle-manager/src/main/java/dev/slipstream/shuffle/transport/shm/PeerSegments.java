package dev.slipstream.shuffle.transport.shm;

import dev.slipstream.natives.SharedMemory;
import dev.slipstream.natives.SharedMemoryReader;
import dev.slipstream.shuffle.store.arena.ArenaLayout;
import dev.slipstream.shuffle.transport.arena.ReadList;
import java.io.IOException;
import java.lang.invoke.VarHandle;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/**
 * The segments of a peer's arena on this host. Only the first stays open. The others are open for
 * one batch of reads, so the owner can give them back at any time, and an executor needs few
 * descriptors however many neighbours it has. Any thread may use this.
 */
final class PeerSegments implements AutoCloseable {
  private final SharedMemory.Location location;
  private final ArenaLayout layout;
  private final SharedMemoryReader first;

  PeerSegments(SharedMemory.Location location, ArenaLayout layout) throws IOException {
    this.location = location;
    this.layout = layout;
    first = SharedMemoryReader.open(location, layout.lengthOfSegment(0));
  }

  void copy(List<ReadList.Range> ranges, byte[] into) throws IOException {
    Map<Integer, SharedMemoryReader> opened = new HashMap<>();
    try {
      int position = 0;
      for (ReadList.Range range : ranges) {
        if (range.fenced()) {
          VarHandle.fullFence();
        }
        for (long offset = range.offset(); offset < range.end(); ) {
          long within = offset % layout.segmentBytes();
          int length = (int) Math.min(range.end() - offset, layout.segmentBytes() - within);
          readerOf(layout.segmentOf(offset), opened).read(within, into, position, length);
          position += length;
          offset += length;
        }
      }
    } finally {
      opened.values().forEach(SharedMemoryReader::close);
    }
  }

  private SharedMemoryReader readerOf(int segment, Map<Integer, SharedMemoryReader> opened)
      throws IOException {
    SharedMemoryReader reader = segment == 0 ? first : opened.get(segment);
    if (reader == null) {
      byte[] descriptor = new byte[Integer.BYTES];
      first.read(ArenaLayout.descriptorOffset(segment), descriptor, 0, descriptor.length);
      SharedMemory.Location part =
          location.part(segment * layout.segmentBytes(), ArenaLayout.wrap(descriptor).getInt());
      reader = SharedMemoryReader.open(part, layout.lengthOfSegment(segment));
      opened.put(segment, reader);
    }
    return reader;
  }

  @Override
  public void close() {
    first.close();
  }
}
