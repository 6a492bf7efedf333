package dev.slipstream.shuffle.transport.tcp;

import dev.slipstream.common.compat.ScalaCollections;
import dev.slipstream.common.compat.SparkBlockTransfers;
import dev.slipstream.common.metrics.Counter;
import dev.slipstream.shuffle.format.BlockRange;
import dev.slipstream.shuffle.format.FrameFormat;
import dev.slipstream.shuffle.format.FrameHeader;
import dev.slipstream.shuffle.format.FrameReader;
import dev.slipstream.shuffle.format.MapOutputId;
import dev.slipstream.shuffle.format.VerificationException;
import dev.slipstream.shuffle.transport.Block;
import dev.slipstream.shuffle.transport.BlockTransport;
import dev.slipstream.shuffle.transport.ReadContext;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.util.ArrayList;
import java.util.List;
import java.util.function.BiFunction;
import java.util.function.Predicate;
import org.apache.spark.network.util.JavaUtils;
import org.apache.spark.storage.BlockId;
import org.apache.spark.storage.BlockManagerId;
import org.apache.spark.unsafe.Platform;
import org.jspecify.annotations.Nullable;
import scala.Tuple2;
import scala.Tuple3;
import scala.collection.Iterator;
import scala.collection.Seq;

/**
 * Gets blocks by Spark's own fetch, with the user's limits and retries, from their owners or a
 * shuffle service. It starts at once. Where that fetch gives up, it throws Spark's {@code
 * FetchFailedException} itself.
 */
public final class SparkFetchTransport implements BlockTransport {
  private final Iterator<Tuple2<BlockId, InputStream>> streams;
  private volatile @Nullable Tuple2<BlockId, InputStream> current;

  /**
   * Takes blocks as the tracker lists them, merged ones too.
   *
   * @param inBatches whether a map's adjacent blocks may be asked for as one
   */
  public SparkFetchTransport(
      ReadContext task,
      Iterator<Tuple2<BlockManagerId, Seq<Tuple3<BlockId, Object, Object>>>> listed,
      boolean inBatches) {
    BiFunction<BlockId, InputStream, InputStream> wrapper =
        (id, bytes) -> id.isShuffleChunk() ? verified(bytes, task.frames().get()) : bytes;
    streams = SparkBlockTransfers.fetch(task.context(), listed, wrapper, task.metrics(), inBatches);
  }

  /** Blocks that may be uncompressed count for more than the tracker says, in Spark's limits. */
  public static SparkFetchTransport of(
      ReadContext task, List<Block> blocks, Predicate<Block> mayBeRaw, boolean inBatches) {
    List<Tuple2<BlockManagerId, Seq<Tuple3<BlockId, Object, Object>>>> listed = new ArrayList<>();
    for (List<Block> owned : Block.groupedBy(blocks, Block::owner)) {
      int ratio = mayBeRaw.test(owned.get(0)) ? FrameFormat.MAX_RAW_RATIO : 1;
      List<Tuple3<BlockId, Object, Object>> wanted = new ArrayList<>();
      owned.forEach(
          each ->
              wanted.add(new Tuple3<>(each.id(), ratio * each.reportedSize(), each.mapIndex())));
      listed.add(new Tuple2<>(owned.get(0).owner(), ScalaCollections.of(wanted)));
    }
    return new SparkFetchTransport(task, ScalaCollections.iterator(listed), inBatches);
  }

  /**
   * A merged chunk has a few MiB of whole blocks. If it fails here, before any of it is used, Spark
   * fetches the original blocks in its place.
   */
  static InputStream verified(InputStream chunk, FrameReader frames) {
    try (chunk) {
      InputStream copy = new ByteArrayInputStream(chunk.readAllBytes());
      FrameHeader before = null;
      while (frames.next(copy)) {
        if (!frames.header().follows(before)) {
          throw new VerificationException("a merged chunk has " + frames.header() + " out of turn");
        }
        before = frames.header();
      }
      if (before == null || !before.last()) {
        throw new VerificationException("a merged chunk ends inside a block");
      }
      copy.reset();
      return copy;
    } catch (IOException e) {
      // As it is, for Spark to catch.
      Platform.throwException(e);
      throw new AssertionError("unreachable", e);
    }
  }

  @Override
  public @Nullable InputStream next() {
    close();
    Tuple2<BlockId, InputStream> block = streams.hasNext() ? streams.next() : null;
    current = block;
    return block == null ? null : block._2();
  }

  @Override
  public Counter counter() {
    return Counter.READ_TCP;
  }

  @Override
  public @Nullable MapOutputId current() {
    Tuple2<BlockId, InputStream> block = current;
    BlockRange range = block == null ? null : BlockRange.of(block._1());
    return range == null ? null : range.output();
  }

  /** What is still under way, Spark releases when the task ends. */
  @Override
  public void close() {
    Tuple2<BlockId, InputStream> block = current;
    if (block != null) {
      JavaUtils.closeQuietly(block._2());
    }
  }
}
