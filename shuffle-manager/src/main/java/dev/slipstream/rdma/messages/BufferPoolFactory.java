package dev.slipstream.rdma.messages;

import dev.slipstream.rdma.BufferPool;
import dev.slipstream.rdma.MemoryRegion;
import java.io.IOException;

/** Makes pools on one device, may refuse, and closes them after all their users. */
@FunctionalInterface
public interface BufferPoolFactory {
  BufferPool make(int count, int bufferBytes, MemoryRegion.Access access) throws IOException;
}
