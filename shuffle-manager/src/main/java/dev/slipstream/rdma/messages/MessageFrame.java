package dev.slipstream.rdma.messages;

import dev.slipstream.rdma.RdmaException;
import java.nio.ByteBuffer;

/**
 * What one send carries, big-endian.
 *
 * <pre>
 *  0  +------------------------------------------------------------------+
 *     | kind                                                             |
 *  1  +------------------------------------------------------------------+
 *     | how many of the other side's messages this side has taken so far |
 *  9  +------------------------------------------------------------------+
 *     | payload; a chunk is address (8), key (8), length (4), CRC32C (4) |
 *     +------------------------------------------------------------------+
 * </pre>
 */
record MessageFrame(FrameKind kind, long acknowledged, ByteBuffer payload) {
  static final int HEADER_BYTES = 1 + Long.BYTES;

  /** What the payload is. */
  enum FrameKind {
    /** Nothing. */
    ACKNOWLEDGEMENT('A'),
    /** The message. */
    EAGER('E'),
    /** The message's chunks. */
    CHUNKS('C'),
    /** The chunk that lists the message's chunks. */
    LIST('L');

    private final byte code;

    FrameKind(char code) {
      this.code = (byte) code;
    }
  }

  void writeTo(ByteBuffer out) {
    out.put(kind.code).putLong(acknowledged).put(payload.duplicate());
  }

  /** The frame keeps a view of the array. */
  static MessageFrame decode(byte[] bytes) throws RdmaException {
    ByteBuffer in = ByteBuffer.wrap(bytes);
    for (FrameKind kind : FrameKind.values()) {
      if (bytes.length >= HEADER_BYTES && bytes[0] == kind.code) {
        return new MessageFrame(kind, in.getLong(1), in.position(HEADER_BYTES).slice());
      }
    }
    throw new RdmaException("the peer sent " + bytes.length + " bytes that are no frame");
  }
}
