package dev.slipstream.shuffle.read;

import java.io.IOException;
import java.io.InputStream;
import org.jspecify.annotations.Nullable;

/** Blocks that come in Spark's encoding, each as a stream of its serialized records. */
interface SparkBlockStreams {
  /** Returns the next stream, for the caller to close, or null when there are no more. */
  @Nullable InputStream next();

  /**
   * Reports that the current stream is damaged. Never as an {@code EOFException}, which a
   * deserializer takes for the end of its records.
   */
  RuntimeException damaged(IOException cause);
}
