package dev.slipstream.shuffle.transport.rendezvous;

import dev.slipstream.shuffle.format.BlockRange;
import java.io.IOException;
import org.apache.spark.network.buffer.ManagedBuffer;

/** The frames of an executor's map output, wherever they are. */
@FunctionalInterface
public interface LocalBlockProvider {
  /** The caller releases the buffer. */
  ManagedBuffer serve(BlockRange blocks) throws IOException;
}
