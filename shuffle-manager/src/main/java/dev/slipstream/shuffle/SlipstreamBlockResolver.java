package dev.slipstream.shuffle;

import java.util.concurrent.ConcurrentHashMap;
import org.apache.spark.SparkConf;
import org.apache.spark.network.buffer.ManagedBuffer;
import org.apache.spark.network.client.StreamCallbackWithID;
import org.apache.spark.serializer.SerializerManager;
import org.apache.spark.shuffle.IndexShuffleBlockResolver;
import org.apache.spark.storage.BlockId;
import org.apache.spark.util.collection.OpenHashSet;
import scala.Option;
import scala.reflect.ClassTag;

/**
 * Answers Spark's block transfer service from the arena as well as from files, and hosts meetings.
 */
final class SlipstreamBlockResolver extends IndexShuffleBlockResolver {
  /** By shuffle, the maps that may have files here. Spark adds those that migrate in. */
  private final ConcurrentHashMap<Object, OpenHashSet<Object>> mapIds;

  SlipstreamBlockResolver(SparkConf conf) {
    this(conf, new ConcurrentHashMap<>());
  }

  private SlipstreamBlockResolver(
      SparkConf conf, ConcurrentHashMap<Object, OpenHashSet<Object>> mapIds) {
    super(conf, mapIds);
    this.mapIds = mapIds;
  }

  @Override
  public ManagedBuffer getBlockData(BlockId block, Option<String[]> dirs) {
    ExecutorShuffle shuffle = ExecutorShuffle.current();
    ManagedBuffer answer = shuffle == null || dirs.isDefined() ? null : shuffle.serve(block);
    return answer != null ? answer : super.getBlockData(block, dirs);
  }

  @Override
  public StreamCallbackWithID putShuffleBlockAsStream(
      BlockId block, SerializerManager serializers) {
    ExecutorShuffle shuffle = ExecutorShuffle.current();
    StreamCallbackWithID receiver = shuffle == null ? null : shuffle.receive(block);
    return receiver != null ? receiver : super.putShuffleBlockAsStream(block, serializers);
  }

  void track(int shuffleId, long mapId) {
    OpenHashSet<Object> maps =
        mapIds.computeIfAbsent(shuffleId, shuffle -> new OpenHashSet<>(ClassTag.Any()));
    synchronized (maps) {
      maps.add(mapId);
    }
  }

  void deleteFiles(int shuffleId) {
    OpenHashSet<Object> maps = mapIds.remove(shuffleId);
    if (maps != null) {
      synchronized (maps) {
        for (var each = maps.iterator(); each.hasNext(); ) {
          removeDataByMap(shuffleId, (Long) each.next());
        }
      }
    }
  }
}
