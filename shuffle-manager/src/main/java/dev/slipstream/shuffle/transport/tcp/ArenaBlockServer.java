package dev.slipstream.shuffle.transport.tcp;

import dev.slipstream.common.compat.ReleasingManagedBuffer;
import dev.slipstream.common.metrics.Counter;
import dev.slipstream.common.metrics.ExecutorCounters;
import dev.slipstream.shuffle.format.BlockRange;
import dev.slipstream.shuffle.store.MapOutputStore;
import dev.slipstream.shuffle.store.StoredMapOutput;
import dev.slipstream.shuffle.store.arena.MapOutputRuns;
import dev.slipstream.shuffle.store.files.ShuffleFileWriter;
import java.io.BufferedOutputStream;
import java.io.File;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.lang.ref.Cleaner;
import java.nio.file.Files;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.Semaphore;
import org.apache.spark.network.buffer.FileSegmentManagedBuffer;
import org.apache.spark.network.buffer.ManagedBuffer;
import org.apache.spark.network.buffer.NioManagedBuffer;
import org.apache.spark.network.util.TransportConf;
import org.apache.spark.util.ByteBufferOutputStream;
import org.apache.spark.util.ThreadUtils;
import org.jspecify.annotations.Nullable;

/**
 * The owner's side of TCP: answers Spark's own fetch for output that is in the arena, in the
 * encoding that Spark's files have.
 *
 * <p>A reply is built on the heap and stays there until it is sent, so replies have a budget. Past
 * it a reply waits in a scratch file. Spark calls this on a network thread, so it never does much
 * more than the blocks that were asked for take.
 */
public final class ArenaBlockServer {
  private static final long MAX_REPLY_BYTES = 16 << 20;

  /** Spark drops replies unreleased when a later block of the same request fails. */
  private final Cleaner cleaner =
      Cleaner.create(ThreadUtils.namedThreadFactory("slipstream-replies"));

  private final MapOutputStore store;
  private final ShuffleFileWriter files;
  private final TransportConf wire;
  private final ExecutorCounters counters;
  private final Semaphore budget;

  public ArenaBlockServer(
      MapOutputStore store,
      ShuffleFileWriter files,
      TransportConf wire,
      ExecutorCounters counters,
      int budgetBytes) {
    this.store = store;
    this.files = files;
    this.wire = wire;
    this.counters = counters;
    budget = new Semaphore(budgetBytes);
  }

  /** Returns null if the blocks are to be served from Spark's files. */
  public @Nullable ManagedBuffer serve(BlockRange blocks) throws IOException {
    try (StoredMapOutput output = store.acquire(blocks.output())) {
      if (output == null || output.hasFiles()) {
        return null;
      }
      Objects.checkFromToIndex(blocks.start(), blocks.end(), output.runs().numPartitions());
      MapOutputRuns.Reader reader = output.runs().reader();
      long rawBytes = 0;
      for (int partition = blocks.start(); partition < blocks.end(); partition++) {
        rawBytes += reader.length(partition);
      }
      if (rawBytes <= MAX_REPLY_BYTES && budget.tryAcquire((int) rawBytes)) {
        return onHeap(reader, blocks, (int) rawBytes);
      }
      if (rawBytes > MAX_REPLY_BYTES && 4 * rawBytes > output.runs().dataBytes()) {
        // Little more work than the reply, and a reader that times out finds it done.
        counters.add(Counter.WRITTEN_TO_FILES, output.writeFiles(files));
        return null;
      }
      return inFile(reader, blocks);
    }
  }

  private ManagedBuffer onHeap(MapOutputRuns.Reader reader, BlockRange blocks, int charge)
      throws IOException {
    Semaphore refunded = budget;
    try {
      ByteBufferOutputStream encoded = new ByteBufferOutputStream(charge + charge / 128 + 64);
      encode(reader, blocks, encoded);
      return new ReleasingManagedBuffer(
          new NioManagedBuffer(encoded.toByteBuffer()), cleaner, () -> refunded.release(charge));
    } catch (Throwable e) {
      budget.release(charge);
      throw e;
    }
  }

  private ManagedBuffer inFile(MapOutputRuns.Reader reader, BlockRange blocks) throws IOException {
    File file = files.scratchFile(blocks.output());
    try {
      OutputStream out = new FileOutputStream(file);
      encode(reader, blocks, new BufferedOutputStream(out, ShuffleFileWriter.BUFFER_BYTES));
      return new ReleasingManagedBuffer(
          new FileSegmentManagedBuffer(wire, file, 0, file.length()), cleaner, file::delete);
    } catch (Throwable e) {
      Files.deleteIfExists(file.toPath());
      throw e;
    }
  }

  private void encode(MapOutputRuns.Reader reader, BlockRange blocks, OutputStream out)
      throws IOException {
    try (out) {
      for (int partition = blocks.start(); partition < blocks.end(); partition++) {
        files.encoding().encode(List.of(reader), partition, out);
      }
    }
  }
}
