package dev.slipstream.shuffle.read;

import dev.slipstream.common.Counter;
import dev.slipstream.shuffle.store.OutputId;
import dev.slipstream.shuffle.transport.Peer;
import java.io.BufferedInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;
import org.apache.spark.network.buffer.FileSegmentManagedBuffer;
import org.apache.spark.network.buffer.ManagedBuffer;
import org.apache.spark.shuffle.FetchFailedException;
import org.apache.spark.storage.BlockId;
import org.apache.spark.storage.ShuffleBlockBatchId;
import org.apache.spark.unsafe.Platform;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import scala.Option;

/**
 * Blocks of one owner that are in Spark's shuffle files on this host. From the first that will not
 * open, the owner is asked.
 */
final class FileStreams implements DecodedStreams {
  private static final Logger LOG = LoggerFactory.getLogger(FileStreams.class);

  private final ReadTask task;
  private final Option<String[]> dirs;
  private final Deque<List<Block>> unread = new ArrayDeque<>();
  private Block current;
  private @Nullable DecodedStreams fromOwner;

  FileStreams(ReadTask task, Peer owner, List<Block> blocks) {
    this.task = task;
    dirs = dirsOf(owner);
    current = blocks.get(0);
    if (task.inBatches()) {
      unread.addAll(Block.byOutput(blocks));
    } else {
      blocks.forEach(block -> unread.add(List.of(block)));
    }
  }

  static boolean exist(ReadTask task, Peer owner, OutputId output) {
    return !owner.localDirs().isEmpty()
        && task.files().getDataFile(output.shuffleId(), output.mapId(), dirsOf(owner)).exists();
  }

  private static Option<String[]> dirsOf(Peer owner) {
    return Option.apply(owner.localDirs().toArray(String[]::new));
  }

  @Override
  public @Nullable InputStream next() {
    if (fromOwner == null && !unread.isEmpty()) {
      try {
        InputStream stream = open(unread.getFirst());
        unread.removeFirst();
        return stream;
      } catch (IOException e) {
        task.context().killTaskIfInterrupted();
        LOG.warn(
            "Asking executor {} for {}: {}",
            current.owner().executorId(),
            current.id(),
            e.toString());
        task.counters().add(Counter.READ_FALLBACKS, 1);
        fromOwner = new FetchedStreams(task, unread.stream().flatMap(List::stream).toList());
      }
    }
    return fromOwner == null ? null : fromOwner.next();
  }

  private InputStream open(List<Block> adjacent) throws IOException {
    current = adjacent.get(0);
    OutputId output = current.output();
    int end = adjacent.get(adjacent.size() - 1).partition() + 1;
    BlockId range =
        new ShuffleBlockBatchId(output.shuffleId(), output.mapId(), current.partition(), end);
    FileSegmentManagedBuffer segment =
        (FileSegmentManagedBuffer) task.files().getBlockData(range, dirs);
    // With no codec to notice, a short file would read as fewer records.
    if (segment.size() <= 0
        || Files.size(segment.getFile().toPath()) < segment.getOffset() + segment.size()) {
      throw damaged(
          new IOException(segment.getFile() + " lacks bytes that the tracker or its index lists"));
    }
    InputStream encoded = segment.createInputStream();
    try {
      InputStream decoded =
          task.encoding().decode(new BufferedInputStream(encoded, bufferBytes(segment)));
      task.counters().add(Counter.READ_FILES, segment.size());
      task.metrics().incLocalBytesRead(segment.size());
      task.metrics().incLocalBlocksFetched(adjacent.size());
      return decoded;
    } catch (IOException e) {
      encoded.close();
      throw e;
    }
  }

  private static int bufferBytes(ManagedBuffer segment) {
    return (int) Math.min(segment.size(), 64 * 1024);
  }

  @Override
  public RuntimeException damaged(IOException cause) {
    if (fromOwner != null) {
      return fromOwner.damaged(cause);
    }
    // The owner has only this same file, so the map has to run again.
    OutputId output = current.output();
    Platform.throwException(
        new FetchFailedException(
            current.owner(),
            output.shuffleId(),
            output.mapId(),
            current.mapIndex(),
            current.partition(),
            "the file of " + output + " is damaged: " + cause,
            cause));
    throw new AssertionError("unreachable");
  }
}
