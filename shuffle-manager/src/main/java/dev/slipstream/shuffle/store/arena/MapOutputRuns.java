package dev.slipstream.shuffle.store.arena;

import dev.slipstream.shuffle.format.FrameFormat;
import dev.slipstream.shuffle.format.FrameReader;
import dev.slipstream.shuffle.format.FrameWriter;
import dev.slipstream.shuffle.format.FramedBlocks;
import dev.slipstream.shuffle.format.MapOutputId;
import dev.slipstream.shuffle.format.VerificationException;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.function.IntToLongFunction;
import java.util.stream.IntStream;
import org.apache.spark.unsafe.Platform;
import org.apache.spark.util.io.ChunkedByteBuffer;
import org.jspecify.annotations.Nullable;

/**
 * The runs of one map output, and the owner of their memory. One thread at a time adds to them;
 * once that has ended, any number may read.
 */
public final class MapOutputRuns {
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

  /** Takes the room for a run whose slices are at most so long; null if there is none. */
  public @Nullable RunWriter begin(IntToLongFunction maxBytes) {
    int[] filled =
        IntStream.range(0, numPartitions).filter(p -> maxBytes.applyAsLong(p) > 0).toArray();
    int first = filled.length == 0 ? 0 : filled[0];
    int count = filled.length == 0 ? 0 : filled[filled.length - 1] - first + 1;
    long size = PartitionedRun.indexBytes(count) + IntStream.of(filled).mapToLong(maxBytes).sum();
    if (size > arena.layout().size() - arena.usedBytes()) {
      return null;
    }
    List<Arena.Extent> room = new ArrayList<>();
    for (long left = size; left > 0; left -= PartitionedRun.EXTENT_BYTES) {
      Arena.Extent extent = arena.allocate(Math.min(left, PartitionedRun.EXTENT_BYTES));
      if (extent == null) {
        room.forEach(arena::free);
        return null;
      }
      room.add(extent);
    }
    List<Long> offsets = room.stream().map(Arena.Extent::offset).toList();
    return new RunWriter(new PartitionedRun(first, count, size, offsets), room);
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

  /** The size of each block. */
  public long[] lengths() {
    long[] lengths = new long[numPartitions];
    for (PartitionedRun run : runs) {
      for (int partition = run.firstPartition(); partition <= run.lastPartition(); partition++) {
        lengths[partition] += entry(run, partition + 1) - entry(run, partition);
      }
    }
    return lengths;
  }

  private long entry(PartitionedRun run, int partition) {
    return Platform.getLong(null, entryAddress(run, partition));
  }

  private long entryAddress(PartitionedRun run, int partition) {
    long position = (long) (partition - run.firstPartition()) * PartitionedRun.ENTRY_BYTES;
    return arena.memory().address() + run.offsetOf(position);
  }

  /** The frames of the partitions from {@code start} up to {@code end}, with no copy. */
  public ChunkedByteBuffer frames(int start, int end) throws VerificationException {
    List<ByteBuffer> views = new ArrayList<>();
    // The slices of a single run are adjacent already.
    int step = runs.size() == 1 ? end - start : 1;
    for (int partition = start; partition < end; partition += step) {
      for (PartitionedRun run : runs) {
        int from = Math.max(partition, run.firstPartition());
        int to = Math.min(partition + step, run.lastPartition() + 1);
        if (from < to) {
          for (Arena.Extent piece : run.locate(entry(run, from), entry(run, to))) {
            views.add(arena.memory().view(piece.offset(), (int) piece.length()));
          }
        }
      }
    }
    return new ChunkedByteBuffer(views.toArray(ByteBuffer[]::new));
  }

  /** The frames as files are to hold them. Each is verified first. Not thread-safe. */
  public FramedBlocks compressed(FrameFormat format) {
    FrameReader reader = format.reader(id.shuffleId());
    FrameWriter writer = format.writer(id.shuffleId());
    return (partition, out) -> {
      InputStream block = frames(partition, partition + 1).toInputStream(false);
      while (reader.next(block)) {
        writer.rewrite(reader, out);
      }
    };
  }

  /** Frees the memory and leaves no runs. No reader may be at work. */
  public void free() {
    runs.clear();
    extents.forEach(arena::free);
    extents.clear();
  }

  /** The room for one run. Closing it gives back what {@link #fill} has not used. */
  public final class RunWriter extends OutputStream {
    private final PartitionedRun largest;
    private final List<Arena.Extent> room;
    private long position;
    private long keptBytes;

    private RunWriter(PartitionedRun largest, List<Arena.Extent> room) {
      this.largest = largest;
      this.room = room;
    }

    public void fill(FramedBlocks blocks) throws IOException {
      int first = largest.firstPartition();
      int count = largest.partitionCount();
      position = PartitionedRun.indexBytes(count);
      for (int partition = first; partition < first + count; partition++) {
        Platform.putLong(null, entryAddress(largest, partition), position);
        blocks.writeTo(partition, this);
      }
      if (count > 0) {
        Platform.putLong(null, entryAddress(largest, first + count), position);
        keptBytes = position;
        int used = (int) ((position - 1) / PartitionedRun.EXTENT_BYTES + 1);
        runs.add(new PartitionedRun(first, count, position, largest.extents().subList(0, used)));
      }
    }

    @Override
    public void write(int value) throws IOException {
      write(new byte[] {(byte) value});
    }

    @Override
    public void write(byte[] bytes, int offset, int length) throws IOException {
      Objects.checkFromIndexSize(offset, length, bytes.length);
      long source = (long) Platform.BYTE_ARRAY_OFFSET + offset;
      for (Arena.Extent piece : largest.locate(position, position + length)) {
        Platform.copyMemory(
            bytes, source, null, arena.memory().address() + piece.offset(), piece.length());
        source += piece.length();
      }
      position += length;
    }

    @Override
    public void close() {
      long left = keptBytes;
      for (Arena.Extent extent : room) {
        if (left > 0) {
          extents.add(arena.shorten(extent, left));
        } else {
          arena.free(extent);
        }
        left -= PartitionedRun.EXTENT_BYTES;
      }
      room.clear();
    }
  }
}
