package dev.slipstream.shuffle.store;

import dev.slipstream.shuffle.store.arena.DirectoryEntry;
import dev.slipstream.shuffle.store.arena.MapOutputRuns;
import dev.slipstream.shuffle.store.files.ShuffleFiles;
import java.io.IOException;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.LongStream;

/**
 * A map output that peers can find in the arena. The store holds one reference to it, and so does
 * each user inside this executor, who gives it back with {@link #close}; the last frees the memory.
 */
public final class StoredMapOutput implements AutoCloseable {
  private enum Files {
    NONE,
    WRITTEN,
    /** The shuffle is being removed, and files written now would never be deleted. */
    UNWANTED
  }

  private final MapOutputRuns runs;
  private final DirectoryEntry slot;
  private final AtomicInteger references = new AtomicInteger(1);
  private volatile Files files;

  StoredMapOutput(MapOutputRuns runs, DirectoryEntry slot, boolean hasFiles) {
    files = hasFiles ? Files.WRITTEN : Files.NONE;
    this.runs = runs;
    this.slot = slot;
  }

  public MapOutputRuns runs() {
    return runs;
  }

  DirectoryEntry slot() {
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
    try (ShuffleFiles.DataFile file = target.create(runs.id(), runs.numPartitions())) {
      file.append(runs.compressed(target.format()));
      long[] lengths = file.commit();
      files = Files.WRITTEN;
      return LongStream.of(lengths).sum();
    }
  }

  /** Waits for files that are being written, and lets no more be. */
  synchronized void forbidFiles() {
    files = Files.UNWANTED;
  }

  /** Takes one more reference. The caller must have one. */
  public void retain() {
    references.incrementAndGet();
  }

  @Override
  public void close() {
    if (references.decrementAndGet() == 0) {
      runs.free();
    }
  }
}
