package dev.slipstream.shuffle.transport;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.time.Duration;
import org.jspecify.annotations.Nullable;

/** Turns the blocks of one owner into requests, whose answers are taken in the same order. */
public interface OwnerRequests {
  /** One thing to ask of the owner. */
  interface OwnerRequest {
    /** The most that its answer holds while it waits to be taken. */
    int bytes();

    /**
     * Never waits. Returns false if there is no memory for the answer now; it may then be called
     * again, or the answer be taken all the same.
     */
    boolean tryStart() throws IOException;

    /** Waits at most so long, and throws once the owner has been silent for too long. */
    boolean isAnswered(Duration patience) throws IOException;

    /**
     * Waits for the answer's next frames, which last until any request is next taken from. There
     * are none if it only served to find blocks.
     */
    ByteBuffer take() throws IOException;

    /** Whether there is more to {@link #take}. */
    default boolean hasMore() {
      return false;
    }

    /** Whether a block goes on in the next request's answer. */
    default boolean endsInsideBlock() {
      return false;
    }

    /** Any thread may call this, at any time, and more than once. */
    default void cancel() {}
  }

  /** Returns null if there is none, or none before the answers to earlier ones have been taken. */
  @Nullable OwnerRequest next() throws IOException;

  /** Whether it has turned out that this block cannot be had in this way. */
  default boolean lacks(Block block) {
    return false;
  }
}
