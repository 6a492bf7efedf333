package dev.slipstream.shuffle;

import dev.slipstream.common.compat.CompatBlockResolver;
import dev.slipstream.common.compat.ScalaCollections;
import dev.slipstream.shuffle.format.MapOutputId;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import org.apache.spark.SparkConf;
import org.apache.spark.network.buffer.ManagedBuffer;
import org.apache.spark.network.client.StreamCallbackWithID;
import org.apache.spark.serializer.SerializerManager;
import org.apache.spark.shuffle.ShuffleBlockInfo;
import org.apache.spark.storage.BlockId;
import org.apache.spark.util.collection.OpenHashSet;
import scala.Option;
import scala.Tuple2;
import scala.collection.immutable.Seq;
import scala.reflect.ClassTag;

/**
 * Answers Spark's block transfer service and its decommissioner from the arena as well as from
 * files, and passes handshakes on.
 */
final class SlipstreamBlockResolver extends CompatBlockResolver {
  SlipstreamBlockResolver(SparkConf conf) {
    super(conf);
  }

  @Override
  public ManagedBuffer getBlockData(BlockId block, Option<String[]> dirs) {
    ExecutorShuffleEnv shuffle = ExecutorShuffleEnv.current();
    ManagedBuffer answer = shuffle == null || dirs.isDefined() ? null : shuffle.serve(block);
    return answer != null ? answer : super.getBlockData(block, dirs);
  }

  @Override
  public StreamCallbackWithID putShuffleBlockAsStream(
      BlockId block, SerializerManager serializers) {
    ExecutorShuffleEnv shuffle = ExecutorShuffleEnv.current();
    StreamCallbackWithID receiver = shuffle == null ? null : shuffle.receive(block);
    return receiver != null ? receiver : super.putShuffleBlockAsStream(block, serializers);
  }

  @Override
  public Seq<ShuffleBlockInfo> getStoredShuffles() {
    ExecutorShuffleEnv shuffle = ExecutorShuffleEnv.current();
    Set<ShuffleBlockInfo> stored = new LinkedHashSet<>();
    // The arena first: an output that is evicted meanwhile has its files before it leaves.
    for (MapOutputId id : shuffle == null ? List.<MapOutputId>of() : shuffle.outputsInMemory()) {
      if (mayMigrate(id.shuffleId())) {
        stored.add(new ShuffleBlockInfo(id.shuffleId(), id.mapId()));
      }
    }
    stored.addAll(ScalaCollections.toList(super.getStoredShuffles()));
    return ScalaCollections.of(stored);
  }

  @Override
  public scala.collection.immutable.List<Tuple2<BlockId, ManagedBuffer>> getMigrationBlocks(
      ShuffleBlockInfo output) {
    ExecutorShuffleEnv shuffle = ExecutorShuffleEnv.current();
    if (shuffle != null) {
      shuffle.prepareMigration(new MapOutputId(output.shuffleId(), output.mapId()));
    }
    return super.getMigrationBlocks(output);
  }

  void track(int shuffleId, long mapId) {
    OpenHashSet<Object> maps =
        taskIdMapsForShuffle()
            .computeIfAbsent(shuffleId, shuffle -> new OpenHashSet<>(ClassTag.Any()));
    synchronized (maps) {
      maps.add(mapId);
    }
  }

  void deleteFiles(int shuffleId) {
    OpenHashSet<Object> maps = forget(shuffleId);
    if (maps != null) {
      synchronized (maps) {
        for (var each = maps.iterator(); each.hasNext(); ) {
          removeDataByMap(shuffleId, (Long) each.next());
        }
      }
    }
  }
}
