package dev.slipstream.rdma.messages;

import java.time.Duration;

/**
 * The sizes that both ends of a {@link MessageChannel} must agree on.
 *
 * @param frameBytes of each send; a message that fits one goes eagerly
 * @param window how many messages of a channel may be unacknowledged
 * @param chunkBytes of each buffer in the pool that receivers read
 * @param timeout for a peer to take a message, and for a read
 */
public record MessageLimits(
    int frameBytes, int window, int chunkBytes, int maxMessageBytes, Duration timeout) {
  public MessageLimits {
    if (frameBytes < MessageFrame.HEADER_BYTES + RendezvousChunk.BYTES
        || window < 1
        || maxMessageBytes < 1
        || chunkBytes < 1
        || (long) chunksFor(maxMessageBytes, chunkBytes) * RendezvousChunk.BYTES > chunkBytes) {
      throw new IllegalArgumentException(
          "frames of %d bytes, a window of %d and chunks of %d cannot carry messages of %d"
              .formatted(frameBytes, window, chunkBytes, maxMessageBytes));
    }
  }

  /** The receive depth that an endpoint needs. One more than is posted, for a handler to repost. */
  public int receiveDepth() {
    return receives() + 1;
  }

  /** For a window of the peer's messages, and for an acknowledgement of each of ours. */
  int receives() {
    return 2 * window;
  }

  int payloadBytes() {
    return frameBytes - MessageFrame.HEADER_BYTES;
  }

  int chunksFor(int messageBytes) {
    return chunksFor(messageBytes, chunkBytes);
  }

  private static int chunksFor(int messageBytes, int chunkBytes) {
    return -Math.floorDiv(-messageBytes, chunkBytes);
  }
}
