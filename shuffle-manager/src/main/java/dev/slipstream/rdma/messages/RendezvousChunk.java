package dev.slipstream.rdma.messages;

import dev.slipstream.rdma.RdmaException;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.zip.CRC32C;

/**
 * A part of a message in its sender's pool. The sender may give up and reuse the memory, which no
 * read would notice. So the checksum travels in a send, apart from the bytes.
 */
record RendezvousChunk(long address, long key, int length, int checksum) {
  static final int BYTES = 2 * Long.BYTES + 2 * Integer.BYTES;

  static int checksumOf(ByteBuffer bytes) {
    CRC32C crc = new CRC32C();
    crc.update(bytes.duplicate());
    return (int) crc.getValue();
  }

  static ByteBuffer encode(List<RendezvousChunk> chunks) {
    ByteBuffer out = ByteBuffer.allocate(chunks.size() * BYTES);
    for (RendezvousChunk chunk : chunks) {
      out.putLong(chunk.address).putLong(chunk.key).putInt(chunk.length).putInt(chunk.checksum);
    }
    return out.flip();
  }

  /** Takes all of {@code in}. The chunks are within the limits, each and together. */
  static List<RendezvousChunk> decode(ByteBuffer in, MessageLimits limits) throws RdmaException {
    int count = in.remaining() / BYTES;
    int most = limits.chunksFor(limits.maxMessageBytes());
    if (count < 1 || count > most || in.remaining() % BYTES != 0) {
      throw new RdmaException(
          in.remaining() + " bytes of the peer's are no list of 1 to " + most + " chunks");
    }
    List<RendezvousChunk> chunks = new ArrayList<>(count);
    long total = 0;
    while (in.hasRemaining()) {
      RendezvousChunk chunk =
          new RendezvousChunk(in.getLong(), in.getLong(), in.getInt(), in.getInt());
      total += chunk.length;
      if (chunk.length < 1
          || chunk.length > limits.chunkBytes()
          || total > limits.maxMessageBytes()) {
        throw new RdmaException(
            "the peer lists a chunk of %d bytes, %d in all; the limits are %d and %d"
                .formatted(chunk.length, total, limits.chunkBytes(), limits.maxMessageBytes()));
      }
      chunks.add(chunk);
    }
    return chunks;
  }
}
