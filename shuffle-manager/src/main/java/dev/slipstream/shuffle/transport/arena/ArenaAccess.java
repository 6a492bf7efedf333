package dev.slipstream.shuffle.transport.arena;

import dev.slipstream.common.metrics.Counter;
import dev.slipstream.shuffle.format.VerificationException;
import dev.slipstream.shuffle.store.arena.ArenaLayout;
import dev.slipstream.shuffle.transport.rendezvous.FileTransferClient;
import java.io.IOException;
import java.security.MessageDigest;
import org.jspecify.annotations.Nullable;

/** A way to read one arena with no help from its owner. Any thread may use it. */
public interface ArenaAccess extends AutoCloseable {
  /** Reads that may be under way. Call one of the two methods. */
  interface PendingRead {
    /** Waits for the bytes and puts them at the start of {@code into}. */
    void finish(byte[] into) throws IOException;

    /** Gives up the reads. Any thread may call this, at any time. */
    default void cancel() {}
  }

  ArenaLayout layout();

  /** What counts the data that comes this way. */
  Counter counter();

  /** How much to ask for at a time. */
  int batchBytes();

  /** Takes at most 1 MiB. */
  PendingRead start(ReadList reads) throws IOException;

  default byte[] read(ReadList reads) throws IOException {
    byte[] bytes = new byte[reads.bytes()];
    if (bytes.length > 0) {
      start(reads).finish(bytes);
    }
    return bytes;
  }

  /** Checks that reads work, and that they lead to the arena that has this token. */
  default void prove(byte[] token) throws IOException {
    ReadList header = new ReadList();
    header.add(ArenaLayout.TOKEN_OFFSET, ArenaLayout.TOKEN_BYTES);
    if (!MessageDigest.isEqual(read(header), token)) {
      throw new VerificationException("the memory is not the peer's arena");
    }
  }

  /** Says that segments may have been given back and committed again since the last read. */
  default void forgetSegments() {}

  /** The way to the owner's other output, if it goes along with this one. */
  default @Nullable FileTransferClient files() {
    return null;
  }

  /** Whether the connection has broken, although its owner may be alive. */
  default boolean hasFailed() {
    return false;
  }

  /** Whether this is of no more use, and only holds resources. */
  boolean isObsolete();

  @Override
  void close();
}
