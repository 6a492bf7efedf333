package dev.slipstream.shuffle.store;

import dev.slipstream.shuffle.store.arena.Runs;
import dev.slipstream.shuffle.store.arena.Slot;
import dev.slipstream.shuffle.store.files.ShuffleFiles;
import java.io.IOException;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.LongStream;

/**
 * A map output that peers can find in the arena. The store holds one reference to it, and so does
 * each user inside this executor, who gives it back with {@link #close}; the last frees the memory.
 */
public final class StoredOutput implements AutoCloseable {
  private enum Files {
    NONE,
    WRITTEN,
    /** The shuffle is being removed, and files written now would never be deleted. */
    UNWANTED
  }

  private final Runs runs;
  private final Slot slot;
  private final AtomicInteger references = new AtomicInteger(1);
  private volatile Files files;

  StoredOutput(Runs runs, Slot slot, boolean hasFiles) {
    files = hasFiles ? Files.WRITTEN : Files.NONE;
    this.runs = runs;
    this.slot = slot;
  }

  public Runs runs() {
    return runs;
  }

  Slot slot() {
    return slot;
  }

  public boolean hasFiles() {
    return files == Files.WRITTEN;
  }

  /**
   * Writes the output as Spark's files too, unless that has been done. Returns the bytes written.
   */
  public synchronized long writeFiles(ShuffleFiles target) throws IOException {
    if (files != Files.NONE) {
      return 0;
    }
    long[] lengths = target.write(runs.id(), runs.numPartitions(), List.of(runs.reader()));
    files = Files.WRITTEN;
    return LongStream.of(lengths).sum();
  }

  /** Waits for files that are being written, and lets no more be. */
  synchronized void forbidFiles() {
    files = Files.UNWANTED;
  }

  void retain() {
    references.incrementAndGet();
  }

  @Override
  public void close() {
    if (references.decrementAndGet() == 0) {
      runs.free();
    }
  }
}
