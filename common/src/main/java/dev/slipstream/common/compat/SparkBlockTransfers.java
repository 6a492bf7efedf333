package dev.slipstream.common.compat;

import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.util.List;
import java.util.function.BiFunction;
import org.apache.spark.SparkConf;
import org.apache.spark.SparkEnv;
import org.apache.spark.TaskContext;
import org.apache.spark.internal.config.package$;
import org.apache.spark.network.BlockTransferService;
import org.apache.spark.network.buffer.NioManagedBuffer;
import org.apache.spark.network.netty.SparkTransportConf;
import org.apache.spark.network.util.TransportConf;
import org.apache.spark.shuffle.ShuffleReadMetricsReporter;
import org.apache.spark.storage.BlockId;
import org.apache.spark.storage.BlockManager;
import org.apache.spark.storage.BlockManagerId;
import org.apache.spark.storage.ShuffleBlockFetcherIterator;
import org.apache.spark.storage.StorageLevel;
import org.apache.spark.util.SystemClock;
import scala.Option;
import scala.Tuple2;
import scala.Tuple3;
import scala.collection.Iterator;
import scala.collection.Seq;
import scala.reflect.ClassTag;

/** Spark's own ways to move blocks between executors. */
public final class SparkBlockTransfers {
  private static final package$ CONFIG = package$.MODULE$;

  private static final VersionedMethod UPLOAD =
      VersionedMethod.method(
          BlockTransferService.class,
          "uploadBlockSync",
          "String int String BlockId ManagedBuffer StorageLevel ClassTag",
          "Option boolean");

  private static final VersionedMethod SETTINGS =
      VersionedMethod.method(
          SparkTransportConf.class, "fromSparkConf", "SparkConf String int Option", "Option");

  private SparkBlockTransfers() {}

  /**
   * Starts Spark's fetch, with the user's limits and retries. It cleans up when the task ends. Its
   * own checks for damage are off, since frames have theirs.
   *
   * @param wrapper gets each block's bytes as they arrive
   * @param inBatches whether a map's adjacent blocks may come as one stream
   */
  public static Iterator<Tuple2<BlockId, InputStream>> fetch(
      TaskContext context,
      Iterator<Tuple2<BlockManagerId, Seq<Tuple3<BlockId, Object, Object>>>> blocksByOwner,
      BiFunction<BlockId, InputStream, InputStream> wrapper,
      ShuffleReadMetricsReporter metrics,
      boolean inBatches) {
    SparkEnv env = SparkEnv.get();
    SparkConf conf = env.conf();
    return new ShuffleBlockFetcherIterator(
            context,
            env.blockManager().blockStoreClient(),
            env.blockManager(),
            env.mapOutputTracker(),
            blocksByOwner,
            wrapper::apply,
            maxBytesInFlight(conf),
            (Integer) conf.get(CONFIG.REDUCER_MAX_REQS_IN_FLIGHT()),
            (Integer) conf.get(CONFIG.REDUCER_MAX_BLOCKS_IN_FLIGHT_PER_ADDRESS()),
            (Long) conf.get(CONFIG.MAX_REMOTE_BLOCK_SIZE_FETCH_TO_MEM()),
            (Integer) conf.get(CONFIG.SHUFFLE_MAX_ATTEMPTS_ON_NETTY_OOM()),
            /* detectCorrupt= */ false,
            /* detectCorruptUseExtraMemory= */ false,
            /* checksumEnabled= */ false,
            conf.get(CONFIG.SHUFFLE_CHECKSUM_ALGORITHM()),
            metrics,
            inBatches,
            new SystemClock())
        .toCompletionIterator();
  }

  /** The user's {@code spark.reducer.maxSizeInFlight}. */
  public static long maxBytesInFlight(SparkConf conf) {
    return (Long) conf.get(CONFIG.REDUCER_MAX_SIZE_IN_FLIGHT()) << 20;
  }

  /** How Spark sends a file, by the user's settings. */
  public static TransportConf settings(SparkConf conf) {
    return (TransportConf) SETTINGS.call(null, conf, "shuffle", 0, Option.empty(), Option.empty());
  }

  /**
   * Makes Spark's fetch ask executors on this host too. Left alone it opens their files instead,
   * and fails the stage when the output is in their memory.
   */
  public static void askOwnersOnThisHost(BlockManager blockManager) {
    blockManager.hostLocalDirManager_$eq(Option.empty());
  }

  /**
   * Asks the driver. {@code BlockManager.getPeers} would keep the answer for a minute, and Spark's
   * decommissioner would then find no executor that has joined since.
   */
  public static List<BlockManagerId> otherExecutors(BlockManager blockManager) {
    return ScalaCollections.toList(blockManager.master().getPeers(blockManager.blockManagerId()));
  }

  /** Hands bytes to the peer's shuffle block resolver, and waits until it has taken them. */
  public static void upload(
      BlockTransferService service, BlockManagerId peer, BlockId block, byte[] bytes)
      throws IOException {
    UPLOAD.call(
        service,
        peer.host(),
        peer.port(),
        peer.executorId(),
        block,
        new NioManagedBuffer(ByteBuffer.wrap(bytes)),
        StorageLevel.NONE(),
        ClassTag.Any(),
        Option.empty(),
        false);
  }
}
