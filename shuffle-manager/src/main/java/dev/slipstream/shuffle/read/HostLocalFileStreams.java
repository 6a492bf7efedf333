package dev.slipstream.shuffle.read;

import dev.slipstream.common.metrics.Counter;
import dev.slipstream.common.metrics.FallbackKinds;
import dev.slipstream.shuffle.format.BlockRange;
import dev.slipstream.shuffle.format.MapOutputId;
import dev.slipstream.shuffle.format.VerificationException;
import dev.slipstream.shuffle.peer.PeerAccess;
import dev.slipstream.shuffle.store.files.ShuffleFileReader;
import java.io.IOException;
import java.io.InputStream;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import scala.Option;

/**
 * Blocks of one owner that are in Spark's shuffle files on this host. From the first that will not
 * open, the owner is asked.
 */
final class HostLocalFileStreams implements SparkBlockStreams {
  private static final Logger LOG = LoggerFactory.getLogger(HostLocalFileStreams.class);

  private final ShuffleReadContext task;
  private final Option<String[]> dirs;
  private final Deque<List<Block>> unread = new ArrayDeque<>();
  private Block current;
  private @Nullable SparkBlockStreams fromOwner;

  HostLocalFileStreams(ShuffleReadContext task, PeerAccess owner, List<Block> blocks) {
    this.task = task;
    dirs = dirsOf(owner);
    current = blocks.get(0);
    if (task.inBatches()) {
      unread.addAll(Block.byOutput(blocks));
    } else {
      blocks.forEach(block -> unread.add(List.of(block)));
    }
  }

  static boolean exist(ShuffleReadContext task, PeerAccess owner, MapOutputId output) {
    return !owner.localDirs().isEmpty() && task.files().exist(output, dirsOf(owner));
  }

  private static Option<String[]> dirsOf(PeerAccess owner) {
    return Option.apply(owner.localDirs().toArray(String[]::new));
  }

  @Override
  public @Nullable InputStream next() {
    if (fromOwner == null && !unread.isEmpty()) {
      try {
        InputStream stream = open(unread.getFirst());
        unread.removeFirst();
        return stream;
      } catch (VerificationException e) {
        throw damaged(e);
      } catch (IOException e) {
        task.context().killTaskIfInterrupted();
        LOG.warn(
            "Asking executor {} for {}: {}",
            current.owner().executorId(),
            current.id(),
            e.toString());
        task.counters().readFellBack(FallbackKinds.LEFT_FILES, e);
        fromOwner = new SparkFetchStreams(task, unread.stream().flatMap(List::stream).toList());
      }
    }
    return fromOwner == null ? null : fromOwner.next();
  }

  private InputStream open(List<Block> adjacent) throws IOException {
    current = adjacent.get(0);
    int end = adjacent.get(adjacent.size() - 1).partition() + 1;
    ShuffleFileReader.OpenedBlocks file =
        task.files().open(new BlockRange(current.output(), current.partition(), end), dirs);
    try {
      InputStream decoded = task.encoding().decode(file.encoded());
      task.counters().add(Counter.READ_FILES, file.bytes());
      task.metrics().incLocalBytesRead(file.bytes());
      task.metrics().incLocalBlocksFetched(adjacent.size());
      return decoded;
    } catch (IOException e) {
      file.encoded().close();
      throw e;
    }
  }

  @Override
  public RuntimeException damaged(IOException cause) {
    if (fromOwner != null) {
      return fromOwner.damaged(cause);
    }
    // The owner has only this same file, so the map has to run again.
    return current.fetchFailed("the file of " + current.output() + " is damaged: " + cause, cause);
  }
}
