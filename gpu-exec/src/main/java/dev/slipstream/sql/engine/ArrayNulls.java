package dev.slipstream.sql.engine;

import java.util.stream.IntStream;
import org.apache.spark.sql.catalyst.expressions.UnsafeArrayData;
import org.apache.spark.sql.catalyst.util.ArrayData;
import org.apache.spark.unsafe.bitset.BitSetMethods;

/** Finds null elements in Catalyst's arrays. */
public final class ArrayNulls {
  private ArrayNulls() {}

  public static boolean hasNull(ArrayData array) {
    if (array instanceof UnsafeArrayData flat) {
      long words = (flat.numElements() + 63L) / 64;
      return BitSetMethods.anySet(flat.getBaseObject(), flat.getBaseOffset() + Long.BYTES, words);
    }
    return IntStream.range(0, array.numElements()).anyMatch(array::isNullAt);
  }
}
