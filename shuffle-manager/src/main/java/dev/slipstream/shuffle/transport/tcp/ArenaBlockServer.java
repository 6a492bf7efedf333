package dev.slipstream.shuffle.transport.tcp;

import dev.slipstream.common.compat.ReleasingManagedBuffer;
import dev.slipstream.shuffle.format.BlockRange;
import dev.slipstream.shuffle.store.MapOutputStore;
import dev.slipstream.shuffle.store.StoredMapOutput;
import java.io.IOException;
import java.lang.ref.Cleaner;
import java.util.Objects;
import org.apache.spark.network.buffer.ManagedBuffer;
import org.apache.spark.util.ThreadUtils;
import org.apache.spark.util.io.ChunkedByteBuffer;
import org.jspecify.annotations.Nullable;

/**
 * The owner's side of TCP for output that is in the arena. It hands the frames over as they lie
 * there, with no copy, and keeps the output until they are sent.
 */
public final class ArenaBlockServer {
  /** Spark drops replies unreleased when a later block of the same request fails. */
  private final Cleaner cleaner =
      Cleaner.create(ThreadUtils.namedThreadFactory("slipstream-replies"));

  private final MapOutputStore store;

  public ArenaBlockServer(MapOutputStore store) {
    this.store = store;
  }

  /** Returns null if the blocks are to be served from Spark's files. */
  public @Nullable ManagedBuffer serve(BlockRange blocks) throws IOException {
    try (StoredMapOutput output = store.acquire(blocks.output())) {
      if (output == null || output.hasFiles()) {
        return null;
      }
      Objects.checkFromToIndex(blocks.start(), blocks.end(), output.runs().numPartitions());
      ChunkedByteBuffer frames = output.runs().frames(blocks.start(), blocks.end());
      output.retain();
      return new ReleasingManagedBuffer(frames, cleaner, output::close);
    }
  }
}
