package dev.slipstream.common.compat;

import java.util.concurrent.ConcurrentHashMap;
import org.apache.spark.SparkConf;
import org.apache.spark.shuffle.IndexShuffleBlockResolver;
import org.apache.spark.util.collection.OpenHashSet;
import org.jspecify.annotations.Nullable;

/** Spark 3.5's resolver of shuffle files, with a record of maps that a subclass can add to. */
public class CompatBlockResolver extends IndexShuffleBlockResolver {
  public CompatBlockResolver(SparkConf conf) {
    super(conf, null, new ConcurrentHashMap<>());
  }

  /** This version migrates every shuffle. */
  protected final boolean mayMigrate(int shuffleId) {
    return true;
  }

  /** Returns the maps that the shuffle had here, if any. */
  protected final @Nullable OpenHashSet<Object> forget(int shuffleId) {
    return taskIdMapsForShuffle().remove(shuffleId);
  }
}
