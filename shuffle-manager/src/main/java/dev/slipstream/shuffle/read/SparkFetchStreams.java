package dev.slipstream.shuffle.read;

import dev.slipstream.common.compat.ScalaCollections;
import dev.slipstream.common.compat.SparkBlockTransfers;
import dev.slipstream.common.metrics.Counter;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.apache.commons.io.input.ProxyInputStream;
import org.apache.spark.storage.BlockId;
import org.apache.spark.storage.BlockManagerId;
import org.apache.spark.unsafe.Platform;
import org.jspecify.annotations.Nullable;
import scala.Tuple2;
import scala.Tuple3;
import scala.collection.Iterator;
import scala.collection.Seq;

/**
 * Blocks that Spark's own fetch gets from their owners over TCP. It starts at once. This is the
 * last resort, so a failure here is a {@code FetchFailedException}.
 */
final class SparkFetchStreams implements SparkBlockStreams {
  private final Iterator<Tuple2<BlockId, InputStream>> streams;
  private String current = "";

  SparkFetchStreams(ShuffleReadContext task, List<Block> blocks) {
    Map<BlockManagerId, List<Tuple3<BlockId, Object, Object>>> byOwner = new LinkedHashMap<>();
    for (Block block : blocks) {
      byOwner
          .computeIfAbsent(block.owner(), owner -> new ArrayList<>())
          .add(new Tuple3<>(block.id(), block.reportedSize(), block.mapIndex()));
    }
    List<Tuple2<BlockManagerId, Seq<Tuple3<BlockId, Object, Object>>>> requests = new ArrayList<>();
    byOwner.forEach(
        (owner, wanted) -> requests.add(new Tuple2<>(owner, ScalaCollections.of(wanted))));
    streams =
        SparkBlockTransfers.fetch(
            task.context(),
            ScalaCollections.iterator(requests),
            encoded -> decode(task, encoded),
            task.metrics(),
            task.inBatches());
  }

  /**
   * Spark tells by identity whether a stream is compressed, so the count wraps it only if it is too
   * long to say its length.
   */
  private static InputStream decode(ShuffleReadContext task, InputStream encoded) {
    try {
      int length = encoded.available();
      if (length == Integer.MAX_VALUE) {
        return task.encoding().decode(counted(task, encoded));
      }
      task.counters().add(Counter.READ_TCP, length);
      return task.encoding().decode(encoded);
    } catch (IOException e) {
      // Spark expects this one, and fetches the block again.
      Platform.throwException(e);
      throw new AssertionError("unreachable", e);
    }
  }

  private static InputStream counted(ShuffleReadContext task, InputStream encoded) {
    return new ProxyInputStream(encoded) {
      @Override
      protected void afterRead(int bytes) {
        task.counters().add(Counter.READ_TCP, Math.max(0, bytes));
      }
    };
  }

  @Override
  public @Nullable InputStream next() {
    if (!streams.hasNext()) {
      return null;
    }
    Tuple2<BlockId, InputStream> block = streams.next();
    current = block._1().name();
    return block._2();
  }

  @Override
  public RuntimeException damaged(IOException cause) {
    return new UncheckedIOException("cannot read " + current + ": " + cause, cause);
  }
}
