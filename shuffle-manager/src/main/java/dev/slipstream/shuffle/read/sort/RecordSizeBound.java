package dev.slipstream.shuffle.read.sort;

import java.lang.reflect.Array;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;
import scala.Product;
import scala.Product2;

/**
 * An upper bound on the heap that a record takes, where its types alone give one: numbers, strings,
 * arrays of primitives, and tuples of those. Any other object may reach any amount of memory,
 * however few bytes it was serialized to.
 */
final class RecordSizeBound {
  /** Negative, and it stays so in any sum of sizes. */
  private static final long UNKNOWN = -(1L << 48);

  // As with uncompressed pointers. An object's header includes its padding.
  private static final int HEADER_BYTES = 24;
  private static final int POINTER_BYTES = 8;

  /** Tuples may share their parts, so a deep walk could take very long. */
  private static final int MAX_DEPTH = 2;

  private static final Set<Class<?>> BOXES =
      Set.of(
          Boolean.class,
          Byte.class,
          Character.class,
          Short.class,
          Integer.class,
          Long.class,
          Float.class,
          Double.class);

  private static final Map<Class<?>, Integer> ELEMENT_BYTES =
      Map.of(
          boolean[].class, 1,
          char[].class, 2,
          short[].class, 2,
          int[].class, 4,
          float[].class, 4,
          long[].class, 8,
          double[].class, 8);

  private RecordSizeBound() {}

  /** With its place in a list. Negative if there is no bound. */
  static long of(Product2<?, ?> record) {
    return HEADER_BYTES + 3 * POINTER_BYTES + of(record._1(), 0) + of(record._2(), 0);
  }

  private static long of(@Nullable Object value, int depth) {
    if (value instanceof byte[] bytes) {
      return (long) HEADER_BYTES + bytes.length;
    }
    if (value instanceof String text) {
      return 2L * HEADER_BYTES + POINTER_BYTES + (long) Character.BYTES * text.length();
    }
    if (value == null || BOXES.contains(value.getClass())) {
      return HEADER_BYTES;
    }
    Integer elementBytes = ELEMENT_BYTES.get(value.getClass());
    if (elementBytes != null) {
      return HEADER_BYTES + (long) elementBytes * Array.getLength(value);
    }
    if (depth == MAX_DEPTH
        || !(value instanceof Product tuple)
        || !value.getClass().getName().startsWith("scala.Tuple")) {
      return UNKNOWN;
    }
    long bytes = HEADER_BYTES;
    for (int index = 0; index < tuple.productArity(); index++) {
      bytes += POINTER_BYTES + of(tuple.productElement(index), depth + 1);
    }
    return bytes;
  }
}
