package dev.slipstream.natives;

import com.sun.jna.Native;
import com.sun.jna.Pointer;

/**
 * Native memory that closing frees. JNA's own can be closed only from version 5.12, and a user's
 * older JNA may be the one that is loaded.
 */
public final class CloseableNativeMemory extends Pointer implements AutoCloseable {
  public CloseableNativeMemory(long bytes) {
    super(Native.malloc(bytes));
    if (peer == 0) {
      throw new OutOfMemoryError("cannot allocate " + bytes + " bytes of native memory");
    }
  }

  @Override
  public void close() {
    Native.free(peer);
    peer = 0;
  }
}
