package dev.slipstream.shuffle.transport;

import dev.slipstream.common.Counter;
import dev.slipstream.common.Counters;
import dev.slipstream.shuffle.store.OutputId;
import dev.slipstream.shuffle.store.OutputStore;
import dev.slipstream.shuffle.store.Runs;
import dev.slipstream.shuffle.store.ShuffleFiles;
import dev.slipstream.shuffle.store.StoredOutput;
import java.io.IOException;
import java.lang.ref.Cleaner;
import java.nio.ByteBuffer;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.Semaphore;
import org.apache.spark.network.buffer.ManagedBuffer;
import org.apache.spark.network.buffer.NioManagedBuffer;
import org.apache.spark.storage.BlockId;
import org.apache.spark.storage.ShuffleBlockBatchId;
import org.apache.spark.storage.ShuffleBlockId;
import org.apache.spark.util.ByteBufferOutputStream;
import org.jspecify.annotations.Nullable;

/**
 * The owner's side of TCP: answers Spark's own fetch for output that is in the arena, in the
 * encoding that Spark's files have.
 *
 * <p>A reply is built on the heap and stays there until it is sent, so replies have a budget. Past
 * it the output is written as files, which cost no memory to serve, and stays in the arena too.
 */
public final class BlockServer {
  private static final long MAX_REPLY_BYTES = 16 << 20;
  private static final Cleaner CLEANER = Cleaner.create();

  private final OutputStore store;
  private final ShuffleFiles files;
  private final Counters counters;
  private final Semaphore budget;

  public BlockServer(OutputStore store, ShuffleFiles files, Counters counters, int budgetBytes) {
    this.store = store;
    this.files = files;
    this.counters = counters;
    budget = new Semaphore(budgetBytes);
  }

  /** Returns null if the block is to be served from Spark's files. */
  public @Nullable ManagedBuffer serve(BlockId block) throws IOException {
    if (block instanceof ShuffleBlockId one) {
      return serve(new OutputId(one.shuffleId(), one.mapId()), one.reduceId(), one.reduceId() + 1);
    }
    if (block instanceof ShuffleBlockBatchId batch) {
      return serve(
          new OutputId(batch.shuffleId(), batch.mapId()),
          batch.startReduceId(),
          batch.endReduceId());
    }
    return null;
  }

  private @Nullable ManagedBuffer serve(OutputId id, int start, int end) throws IOException {
    try (StoredOutput output = store.acquire(id)) {
      if (output == null || output.hasFiles()) {
        return null;
      }
      Objects.checkFromToIndex(start, end, output.runs().numPartitions());
      Runs.Reader reader = output.runs().reader();
      long rawBytes = 0;
      for (int partition = start; partition < end; partition++) {
        rawBytes += reader.length(partition);
      }
      if (rawBytes > MAX_REPLY_BYTES || !budget.tryAcquire((int) rawBytes)) {
        counters.add(Counter.WRITTEN_TO_FILES, output.writeFiles(files));
        return null;
      }
      int charge = (int) rawBytes;
      try {
        ByteBufferOutputStream encoded = new ByteBufferOutputStream(charge + charge / 128 + 64);
        for (int partition = start; partition < end; partition++) {
          files.encoding().encode(List.of(reader), partition, encoded);
        }
        encoded.close();
        return new Reply(encoded.toByteBuffer(), () -> budget.release(charge));
      } catch (IOException | RuntimeException e) {
        budget.release(charge);
        throw e;
      }
    }
  }

  private static final class Reply extends NioManagedBuffer {
    private final Cleaner.Cleanable refund;

    /** Spark drops replies unreleased when a later block of the same request fails. */
    Reply(ByteBuffer bytes, Runnable refund) {
      super(bytes);
      this.refund = CLEANER.register(this, refund);
    }

    @Override
    public ManagedBuffer release() {
      refund.clean();
      return this;
    }
  }
}
