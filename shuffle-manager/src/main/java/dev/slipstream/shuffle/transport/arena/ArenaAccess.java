package dev.slipstream.shuffle.transport.arena;

import dev.slipstream.common.metrics.Counter;
import dev.slipstream.shuffle.format.VerificationException;
import dev.slipstream.shuffle.store.arena.ArenaLayout;
import dev.slipstream.shuffle.transport.rendezvous.FileTransferClient;
import java.io.IOException;
import java.security.MessageDigest;
import java.time.Duration;
import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/** A way to read one arena with no help from its owner. Any thread may use it. */
public interface ArenaAccess extends AutoCloseable {
  int PROOF_BYTES = 32 << 10;

  /** How many batches a reader has under way, from all arenas together. */
  int BATCHES_IN_FLIGHT = 4;

  /** Reads that may be under way. End them with {@link #finish} or {@link #cancel}. */
  interface PendingRead {
    /**
     * Returns false while there is no memory for them to land in. {@link #finish} can do without.
     */
    default boolean tryPost() throws IOException {
      return true;
    }

    /**
     * Waits at most so long. Returns false if waiting longer would bring {@link #finish} nearer.
     */
    default boolean poll(Duration patience) throws IOException {
      return true;
    }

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

  /** How much a reader may have in flight, from all owners together. */
  default int windowBytes() {
    return BATCHES_IN_FLIGHT * batchBytes();
  }

  /** Takes at most 1 MiB, and never waits for the owner. */
  PendingRead start(ReadList reads) throws IOException;

  /** For reads of the directory, whose entries may lead to segments that are new to us. */
  default PendingRead startLookup(ReadList reads) throws IOException {
    return start(reads);
  }

  /** Whether a read takes a round trip, so that it pays to read several arenas at once. */
  default boolean isRemote() {
    return false;
  }

  default byte[] read(ReadList reads) throws IOException {
    byte[] bytes = new byte[reads.bytes()];
    start(reads).finish(bytes);
    return bytes;
  }

  /**
   * Checks that reads work, and that they lead to the arena that has this token. A read of less
   * than several packets would also pass a switch whose MTU is too small for real data.
   */
  default void prove(byte[] token) throws IOException {
    ReadList header = new ReadList();
    header.add(ArenaLayout.TOKEN_OFFSET, PROOF_BYTES);
    if (!MessageDigest.isEqual(Arrays.copyOf(read(header), ArenaLayout.TOKEN_BYTES), token)) {
      throw new VerificationException("the memory is not the peer's arena");
    }
  }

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
