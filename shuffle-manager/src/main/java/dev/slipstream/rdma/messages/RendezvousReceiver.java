package dev.slipstream.rdma.messages;

import dev.slipstream.rdma.BufferPool;
import dev.slipstream.rdma.MemoryRegion;
import dev.slipstream.rdma.RdmaEndpoint;
import dev.slipstream.rdma.RdmaException;
import dev.slipstream.rdma.ReadBatch;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.List;
import java.util.concurrent.atomic.LongAdder;

/** Reads large messages out of their senders' pools, on so many threads at most. */
final class RendezvousReceiver {
  private static final int CHUNKS_AT_ONCE = 8;

  final LongAdder reads = new LongAdder();
  private final MessageLimits limits;
  private final BufferPool readBuffers;

  RendezvousReceiver(BufferPoolFactory pools, int threads, MessageLimits limits)
      throws IOException {
    this.limits = limits;
    readBuffers =
        pools.make(threads, CHUNKS_AT_ONCE * limits.chunkBytes(), MemoryRegion.Access.LOCAL_WRITE);
  }

  /** The message that a frame holds or points to. */
  ByteBuffer collect(RdmaEndpoint endpoint, MessageFrame frame) throws IOException {
    if (frame.kind() == MessageFrame.FrameKind.EAGER) {
      return frame.payload();
    }
    ByteBuffer listed = read(endpoint, RendezvousChunk.decode(frame.payload(), limits));
    return frame.kind() == MessageFrame.FrameKind.LIST
        ? read(endpoint, RendezvousChunk.decode(listed, limits))
        : listed;
  }

  private ByteBuffer read(RdmaEndpoint endpoint, List<RendezvousChunk> chunks) throws IOException {
    ByteBuffer message =
        ByteBuffer.allocate(chunks.stream().mapToInt(RendezvousChunk::length).sum());
    try (BufferPool.PooledBuffer buffer = readBuffers.lease(limits.timeout())) {
      for (int first = 0; first < chunks.size(); first += CHUNKS_AT_ONCE) {
        List<RendezvousChunk> some =
            chunks.subList(first, Math.min(chunks.size(), first + CHUNKS_AT_ONCE));
        ReadBatch batch = new ReadBatch(buffer);
        for (RendezvousChunk chunk : some) {
          batch.add(new ReadBatch.Read(chunk.address(), chunk.key(), chunk.length(), false));
        }
        endpoint.start(batch, limits.timeout()).await();
        reads.add(some.size());
        int start = 0;
        for (RendezvousChunk chunk : some) {
          ByteBuffer bytes = buffer.bytes().slice(start, chunk.length());
          if (RendezvousChunk.checksumOf(bytes) != chunk.checksum()) {
            throw new RdmaException("a chunk of the peer's message fails its checksum");
          }
          message.put(bytes);
          start += chunk.length();
        }
      }
    }
    return message.flip();
  }
}
