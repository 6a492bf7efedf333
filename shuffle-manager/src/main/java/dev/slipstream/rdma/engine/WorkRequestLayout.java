package dev.slipstream.rdma.engine;

import com.sun.jna.Native;
import com.sun.jna.Pointer;
import dev.slipstream.rdma.Completion;
import dev.slipstream.rdma.MemoryRegion;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.charset.StandardCharsets;

/**
 * The numbers of {@code queues.h}. A request, in the host's byte order:
 *
 * <pre>
 *    0 id   8 remote address   16 remote key   24 operand   32 expected
 *   40 operation   44 flags   48 immediate   52 length   56 count of pieces
 *   64 pieces of (address, key, length), or inline data
 * </pre>
 *
 * Its id holds the endpoint's id in the upper half, then a bit for the receive queue, then its
 * slot.
 */
public final class WorkRequestLayout {
  static final int ID = 0;
  static final int REMOTE_ADDRESS = 8;
  static final int REMOTE_KEY = 16;
  static final int OPERAND = 24;
  static final int EXPECTED = 32;
  static final int OPERATION = 40;
  static final int FLAGS = 44;
  static final int IMMEDIATE = 48;
  static final int LENGTH = 52;
  static final int COUNT = 56;
  static final int PIECES = 64;
  static final int PIECE_BYTES = 24;

  static final int FLAG_SIGNALLED = 1;
  static final int FLAG_FENCED = 2;
  static final int FLAG_INLINE = 4;
  static final int FLAG_IMMEDIATE = 8;
  static final int FLAG_REMOTE_WRITE = 16;

  static final long ID_RECEIVE = 1L << 31;

  private WorkRequestLayout() {}

  static int operation(Completion.Kind kind) {
    return switch (kind) {
      case READ -> 0;
      case WRITE, WRITE_WITH_IMMEDIATE -> 1;
      case SEND -> 2;
      case RECEIVE, REMOTE_WRITE -> 3;
      case FETCH_AND_ADD -> 4;
      case COMPARE_AND_SWAP -> 5;
    };
  }

  static Completion.Status status(int code) {
    return switch (code) {
      case 0 -> Completion.Status.SUCCESS;
      case 1 -> Completion.Status.REFUSED;
      case 2 -> Completion.Status.TOO_LONG;
      case 3 -> Completion.Status.UNREACHABLE;
      case 4 -> Completion.Status.FLUSHED;
      default -> Completion.Status.FAILED;
    };
  }

  /** As an {@code enum access}. */
  public static int access(MemoryRegion.Access access) {
    return switch (access) {
      case LOCAL_WRITE -> 0;
      case REMOTE_READ -> 1;
      case REMOTE_WRITE -> 2;
    };
  }

  /** The C string in a field of a record. */
  public static String text(byte[] bytes, int start, int capacity) {
    int length = 0;
    while (length < capacity && bytes[start + length] != 0) {
      length++;
    }
    return new String(bytes, start, length, StandardCharsets.UTF_8);
  }

  static ByteBuffer allocate(int bytes) {
    return ByteBuffer.allocateDirect(bytes).order(ByteOrder.nativeOrder());
  }

  /** Passing an address to C costs no allocation. The buffer's owner keeps it reachable. */
  static long addressOf(ByteBuffer direct) {
    return Pointer.nativeValue(Native.getDirectBufferPointer(direct));
  }
}
