package dev.slipstream.shuffle.store.arena;

import dev.slipstream.shuffle.format.MapOutputId;
import dev.slipstream.shuffle.format.PartitionedBytes;
import dev.slipstream.shuffle.format.VerificationException;
import java.io.IOException;
import java.io.OutputStream;
import java.util.ArrayList;
import java.util.List;
import org.apache.spark.unsafe.Platform;
import org.jspecify.annotations.Nullable;

/**
 * The runs of one map output, and the owner of their memory. One thread adds to them; once that has
 * ended, any number may read, each through its own {@link #reader}.
 */
public final class MapOutputRuns {
  /** Records that wait to become a run. */
  public interface RunSource {
    /** For each partition, how many bytes wait. At least one has some. */
    int[] bytesByPartition();

    /** Copies them to native memory, in the order of their partitions. */
    void copyGroupedTo(long address);
  }

  private final Arena arena;
  private final MapOutputId id;
  private final int numPartitions;
  private final List<PartitionedRun> runs = new ArrayList<>();
  private final List<Arena.Extent> extents = new ArrayList<>();

  public MapOutputRuns(Arena arena, MapOutputId id, int numPartitions) {
    this.arena = arena;
    this.id = id;
    this.numPartitions = numPartitions;
  }

  /** Makes a run of the source; false if the arena has no room for it. */
  public boolean add(RunSource source) {
    int[] bytes = source.bytesByPartition();
    int first = -1;
    int last = -1;
    int dataBytes = 0;
    for (int partition = 0; partition < numPartitions; partition++) {
      if (bytes[partition] > 0) {
        first = first < 0 ? partition : first;
        last = partition;
        dataBytes += bytes[partition];
      }
    }
    int count = last - first + 1;
    Arena.Extent extent = allocate(PartitionedRun.size(count, dataBytes));
    if (extent == null) {
      return false;
    }
    PartitionedRun run = new PartitionedRun(extent.offset(), first, count, dataBytes);
    source.copyGroupedTo(arena.memory().address() + run.dataOffset());
    run.seal(id, bytes, arena.memory());
    runs.add(run);
    return true;
  }

  /** Takes memory that is freed with the runs. */
  public Arena.@Nullable Extent allocate(long bytes) {
    Arena.Extent extent = arena.allocate(bytes);
    if (extent != null) {
      extents.add(extent);
    }
    return extent;
  }

  public MapOutputId id() {
    return id;
  }

  public int numPartitions() {
    return numPartitions;
  }

  public List<PartitionedRun> list() {
    return runs;
  }

  public long dataBytes() {
    return runs.stream().mapToLong(run -> run.dataBytes).sum();
  }

  /** How many reads it takes to get every partition on its own. */
  public long slices() {
    return runs.stream().mapToLong(run -> run.partitionCount).sum();
  }

  public Reader reader() {
    return new Reader();
  }

  /** Frees the memory and leaves no runs. No reader may be at work. */
  public void free() {
    runs.clear();
    extents.forEach(arena::free);
    extents.clear();
  }

  /** The owner's way to read. Not thread-safe. */
  public final class Reader implements PartitionedBytes {
    private final byte[] entry = new byte[PartitionedRun.indexBytes(0, 0)];
    private byte[] buffer = new byte[0];

    private Reader() {}

    @Override
    public long length(int partition) throws VerificationException {
      long length = 0;
      for (ChecksummedPiece piece : pieces(partition)) {
        length += piece.length();
      }
      return length;
    }

    @Override
    public void writeTo(int partition, OutputStream out) throws IOException {
      writeTo(partition, 0, Long.MAX_VALUE, out);
    }

    /**
     * Writes the part of a block from {@code start} to {@code end}, or to its own end, verified.
     */
    public void writeTo(int partition, long start, long end, OutputStream out) throws IOException {
      long position = 0;
      for (ChecksummedPiece piece : pieces(partition)) {
        long from = Math.max(start - position, 0);
        long to = Math.min(end - position, piece.length());
        if (from < to) {
          if (buffer.length < piece.length()) {
            buffer = new byte[Math.min(ChecksummedPiece.MAX_BYTES, 2 * piece.length())];
          }
          copy(piece.offset(), buffer, piece.length());
          piece.verify(buffer, 0, id);
          out.write(buffer, (int) from, (int) (to - from));
        }
        position += piece.length();
      }
    }

    private List<ChecksummedPiece> pieces(int partition) throws VerificationException {
      List<ChecksummedPiece> pieces = new ArrayList<>();
      for (PartitionedRun run : runs) {
        if (run.covers(partition)) {
          copy(run.entryOffset(partition), entry, entry.length);
          run.addPieces(id, partition, ArenaLayout.wrap(entry), 0, pieces);
        }
      }
      return pieces;
    }

    private void copy(long offset, byte[] into, int length) {
      Platform.copyMemory(
          null, arena.memory().address() + offset, into, Platform.BYTE_ARRAY_OFFSET, length);
    }
  }
}
