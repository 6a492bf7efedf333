package dev.slipstream.common.compat;

import java.util.Map;
import org.apache.spark.util.collection.OpenHashSet;

/** Spark 4.0 calls this method with this result type, for which the compiler now makes a bridge. */
interface Spark40BinaryCompat {
  Map<Object, OpenHashSet<Object>> taskIdMapsForShuffle();
}
