package dev.slipstream.common.compat;

import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentMap;
import org.apache.spark.SparkConf;
import org.apache.spark.shuffle.IndexShuffleBlockResolver;
import org.apache.spark.storage.BlockManager;
import org.apache.spark.util.collection.OpenHashSet;
import org.jspecify.annotations.Nullable;

/** Spark 4's resolver of shuffle files, with a record of maps that a subclass can add to. */
public class CompatBlockResolver extends IndexShuffleBlockResolver implements Spark40BinaryCompat {
  private final ConcurrentMap<Object, OpenHashSet<Object>> mapIds = new ConcurrentHashMap<>();
  private final Set<Integer> notToMigrate = ConcurrentHashMap.newKeySet();

  public CompatBlockResolver(SparkConf conf) {
    // No constructor that takes the map is common to all versions.
    super(conf, (BlockManager) null);
  }

  /** By shuffle, the maps that may have files here. Spark adds those that migrate in. */
  @Override
  public final ConcurrentMap<Object, OpenHashSet<Object>> taskIdMapsForShuffle() {
    return mapIds;
  }

  @Override
  public final void addShuffleToSkip(int shuffleId) {
    notToMigrate.add(shuffleId);
    super.addShuffleToSkip(shuffleId);
  }

  protected final boolean mayMigrate(int shuffleId) {
    return !notToMigrate.contains(shuffleId);
  }

  /** Returns the maps that the shuffle had here, if any. */
  protected final @Nullable OpenHashSet<Object> forget(int shuffleId) {
    notToMigrate.remove(shuffleId);
    return mapIds.remove(shuffleId);
  }
}
