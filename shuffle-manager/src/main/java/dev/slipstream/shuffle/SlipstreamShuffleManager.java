package dev.slipstream.shuffle;

import dev.slipstream.common.compat.BuildInfo;
import dev.slipstream.shuffle.read.SlipstreamReader;
import java.util.Objects;
import org.apache.spark.ShuffleDependency;
import org.apache.spark.SparkConf;
import org.apache.spark.TaskContext;
import org.apache.spark.shuffle.BaseShuffleHandle;
import org.apache.spark.shuffle.IndexShuffleBlockResolver;
import org.apache.spark.shuffle.ShuffleHandle;
import org.apache.spark.shuffle.ShuffleReadMetricsReporter;
import org.apache.spark.shuffle.ShuffleReader;
import org.apache.spark.shuffle.ShuffleWriteMetricsReporter;
import org.apache.spark.shuffle.ShuffleWriter;
import org.apache.spark.shuffle.sort.SortShuffleManager;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Slipstream's shuffle manager. The plugin selects it; wherever the plugin has not started the
 * shuffle, this is Spark's own sort-based one.
 *
 * <p>It extends {@link SortShuffleManager} because Spark SQL copies every row for any other.
 */
public final class SlipstreamShuffleManager extends SortShuffleManager {
  private static final Logger LOG = LoggerFactory.getLogger(SlipstreamShuffleManager.class);

  /**
   * Null on a Spark that it does not link with. The plugin then starts no shuffle, and says why.
   */
  private final @Nullable SlipstreamBlockResolver resolver;

  private final SparkConf conf;

  public SlipstreamShuffleManager(SparkConf conf, boolean isDriver) {
    super(conf);
    this.conf = conf;
    resolver = newResolver(conf);
    String plugins = conf.get("spark.plugins", "") + conf.get("spark.plugins.defaultList", "");
    if (isDriver && !plugins.contains(BuildInfo.PLUGIN)) {
      LOG.warn(
          "Spark's own shuffle runs, until you add:\n  --conf spark.plugins={}", BuildInfo.PLUGIN);
      // Executors may not have this class.
      conf.set(DeploymentModes.MANAGER, DeploymentModes.STOCK_MANAGER);
    }
  }

  private static @Nullable SlipstreamBlockResolver newResolver(SparkConf conf) {
    try {
      return new SlipstreamBlockResolver(conf);
    } catch (LinkageError e) {
      return null;
    }
  }

  @Override
  public IndexShuffleBlockResolver shuffleBlockResolver() {
    return resolver != null ? resolver : super.shuffleBlockResolver();
  }

  @Override
  public <K, V, C> ShuffleHandle registerShuffle(
      int shuffleId, ShuffleDependency<K, V, C> dependency) {
    // Kryo builds an instance to answer this. Asked here, the answer travels with every task.
    dependency.serializer().supportsRelocationOfSerializedObjects();
    if (DeploymentModes.namesOurManager(conf) && !usesFrames(dependency)) {
      LOG.warn("Shuffle {} has so many partitions that Spark's own shuffle takes it", shuffleId);
    }
    return super.registerShuffle(shuffleId, dependency);
  }

  /**
   * Depends only on what the driver has decided, so no shuffle mixes frames with Spark's encoding.
   * Past the limit, Spark's own sorter is the only writer that keeps no arrays by partition.
   */
  private boolean usesFrames(ShuffleDependency<?, ?, ?> dependency) {
    return DeploymentModes.namesOurManager(conf)
        && dependency.partitioner().numPartitions()
            <= MAX_SHUFFLE_OUTPUT_PARTITIONS_FOR_SERIALIZED_MODE();
  }

  private static ExecutorShuffleEnv running() {
    String why = "Slipstream's plugin has not started on this executor, or has stopped";
    return Objects.requireNonNull(ExecutorShuffleEnv.current(), why);
  }

  @Override
  public <K, V> ShuffleWriter<K, V> getWriter(
      ShuffleHandle handle, long mapId, TaskContext context, ShuffleWriteMetricsReporter metrics) {
    BaseShuffleHandle<K, V, Object> typed = typed(handle);
    if (!usesFrames(typed.dependency())) {
      return super.getWriter(handle, mapId, context, metrics);
    }
    ShuffleWriter<K, V> writer = running().writer(typed, mapId, context, metrics);
    Objects.requireNonNull(resolver).track(handle.shuffleId(), mapId);
    return writer;
  }

  @Override
  public <K, C> ShuffleReader<K, C> getReader(
      ShuffleHandle handle,
      int startMapIndex,
      int endMapIndex,
      int startPartition,
      int endPartition,
      TaskContext context,
      ShuffleReadMetricsReporter metrics) {
    BaseShuffleHandle<K, Object, C> typed = typed(handle);
    if (!usesFrames(typed.dependency())) {
      return super.getReader(
          handle, startMapIndex, endMapIndex, startPartition, endPartition, context, metrics);
    }
    var ranges =
        new SlipstreamReader.BlockRanges(startMapIndex, endMapIndex, startPartition, endPartition);
    return running().reader(typed.dependency(), ranges, context, metrics);
  }

  @SuppressWarnings("unchecked")
  private static <K, V, C> BaseShuffleHandle<K, V, C> typed(ShuffleHandle handle) {
    return (BaseShuffleHandle<K, V, C>) handle;
  }

  @Override
  public boolean unregisterShuffle(int shuffleId) {
    ExecutorShuffleEnv shuffle = ExecutorShuffleEnv.current();
    if (shuffle != null) {
      shuffle.remove(shuffleId);
    }
    if (resolver != null) {
      resolver.deleteFiles(shuffleId);
    }
    return super.unregisterShuffle(shuffleId);
  }
}
