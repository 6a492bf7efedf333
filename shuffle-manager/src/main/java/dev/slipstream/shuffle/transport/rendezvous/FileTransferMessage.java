package dev.slipstream.shuffle.transport.rendezvous;

import dev.slipstream.shuffle.format.BlockRange;
import dev.slipstream.shuffle.format.MapOutputId;
import dev.slipstream.shuffle.store.arena.ArenaLayout;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;

/**
 * What a reader and an owner say to move blocks that are not in the arena. The owner answers each
 * {@link Request} with one {@link Slice} or {@link Refusal}, and keeps nothing between two. If the
 * blocks move meanwhile and their bytes change, their frames show it.
 *
 * <pre>
 *  kind (1), stream (8), then
 *  Request  token (16), bytes to skip (8), most bytes to send (4), and
 *           1 to 48 times: shuffle (4), map (8), start (4), end (4)
 *  Slice    the ranges' frames, up to 512 KiB in all; the last has a kind of its own
 *  Refusal  the reason, in UTF-8
 * </pre>
 */
public sealed interface FileTransferMessage {
  int MAX_BYTES = 512 << 10;
  int HEADER_BYTES = 1 + Long.BYTES;
  int MAX_SLICE_BYTES = MAX_BYTES - HEADER_BYTES;
  int RANGE_BYTES = 3 * Integer.BYTES + Long.BYTES;

  /** So many fit an eager send, so a request never waits for the pool. */
  int MAX_RANGES = 48;

  /** The reader's number for a list of ranges. */
  long stream();

  ByteBuffer encode();

  private static ByteBuffer start(char kind, long stream, int bodyBytes) {
    return ByteBuffer.allocate(HEADER_BYTES + bodyBytes).put((byte) kind).putLong(stream);
  }

  /** Asks for the slice that follows so many bytes of the ranges. */
  record Request(
      long stream, ByteBuffer token, long skipBytes, int maxBytes, List<BlockRange> ranges)
      implements FileTransferMessage {
    @Override
    public ByteBuffer encode() {
      int bodyBytes = token.remaining() + Long.BYTES + Integer.BYTES + ranges.size() * RANGE_BYTES;
      ByteBuffer out =
          start('Q', stream, bodyBytes).put(token.duplicate()).putLong(skipBytes).putInt(maxBytes);
      for (BlockRange range : ranges) {
        out.putInt(range.output().shuffleId()).putLong(range.output().mapId());
        out.putInt(range.start()).putInt(range.end());
      }
      return out.flip();
    }
  }

  /** The bytes lie after {@link #HEADER_BYTES} of room, so that encoding copies nothing. */
  record Slice(long stream, boolean last, ByteBuffer bytes) implements FileTransferMessage {
    @Override
    public ByteBuffer encode() {
      return bytes.duplicate().put(0, (byte) (last ? 'L' : 'S')).putLong(1, stream).position(0);
    }
  }

  /** Ends a stream that the owner cannot serve. */
  record Refusal(long stream, String reason) implements FileTransferMessage {
    private static final int MAX_CHARACTERS = 300;

    @Override
    public ByteBuffer encode() {
      String cut = reason.substring(0, Math.min(reason.length(), MAX_CHARACTERS));
      byte[] text = cut.getBytes(StandardCharsets.UTF_8);
      return start('R', stream, text.length).put(text).flip();
    }
  }

  static FileTransferMessage decode(ByteBuffer message) throws IOException {
    ByteBuffer in = message.slice();
    if (in.remaining() < HEADER_BYTES || in.remaining() > MAX_BYTES) {
      throw new IOException(
          "a message has %d to %d bytes, not %d".formatted(HEADER_BYTES, MAX_BYTES, in.limit()));
    }
    byte kind = in.get();
    long stream = in.getLong();
    return switch (kind) {
      case 'Q' -> decodeRequest(stream, in);
      case 'S', 'L' -> new Slice(stream, kind == 'L', in);
      case 'R' -> new Refusal(stream, StandardCharsets.UTF_8.decode(in).toString());
      default -> throw new IOException("no message is of kind " + kind);
    };
  }

  private static Request decodeRequest(long stream, ByteBuffer in) throws IOException {
    int listBytes = in.remaining() - ArenaLayout.TOKEN_BYTES - Long.BYTES - Integer.BYTES;
    if (listBytes <= 0 || listBytes > MAX_RANGES * RANGE_BYTES || listBytes % RANGE_BYTES != 0) {
      throw new IOException("a request has the token and 1 to " + MAX_RANGES + " ranges");
    }
    byte[] token = new byte[ArenaLayout.TOKEN_BYTES];
    long skipBytes = in.get(token).getLong();
    int maxBytes = in.getInt();
    if (maxBytes < 1 || maxBytes > MAX_SLICE_BYTES) {
      throw new IOException("a request asks for a slice of " + maxBytes + " bytes");
    }
    List<BlockRange> ranges = new ArrayList<>();
    while (in.hasRemaining()) {
      BlockRange range =
          new BlockRange(new MapOutputId(in.getInt(), in.getLong()), in.getInt(), in.getInt());
      if (skipBytes < 0 || range.start() < 0 || range.end() <= range.start()) {
        throw new IOException("a request asks for " + range + " from byte " + skipBytes);
      }
      ranges.add(range);
    }
    return new Request(stream, ByteBuffer.wrap(token), skipBytes, maxBytes, ranges);
  }
}
