package dev.slipstream.shuffle.transport.rendezvous;

import dev.slipstream.shuffle.format.BlockRange;
import java.io.IOException;
import org.apache.spark.network.buffer.ManagedBuffer;

/**
 * An executor's map output, as Spark's own fetch would get it: checked, and in Spark's encoding.
 */
@FunctionalInterface
public interface LocalBlockProvider {
  /** The caller releases the buffer. */
  ManagedBuffer serve(BlockRange blocks) throws IOException;
}
