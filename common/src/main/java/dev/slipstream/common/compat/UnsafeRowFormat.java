package dev.slipstream.common.compat;

import java.lang.reflect.Field;
import java.util.concurrent.atomic.AtomicBoolean;
import org.apache.spark.serializer.Serializer;
import org.apache.spark.sql.execution.metric.SQLMetric;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** What Spark SQL's {@code UnsafeRowSerializer} knows of an exchange, and keeps private. */
public final class UnsafeRowFormat {
  private static final Logger LOG = LoggerFactory.getLogger(UnsafeRowFormat.class);
  private static final String SERIALIZER = "org.apache.spark.sql.execution.UnsafeRowSerializer";
  private static final AtomicBoolean WARNED = new AtomicBoolean();

  private final int numFields;
  private final @Nullable SQLMetric dataSize;

  private UnsafeRowFormat(Serializer serializer) throws ReflectiveOperationException {
    numFields = (Integer) field(serializer, "numFields");
    dataSize = (SQLMetric) field(serializer, "dataSize");
  }

  /**
   * Null for any other serializer, a subclass included. Spark SQL need not be on the class path.
   */
  public static @Nullable UnsafeRowFormat of(Serializer serializer) {
    if (!serializer.getClass().getName().equals(SERIALIZER)) {
      return null;
    }
    try {
      return new UnsafeRowFormat(serializer);
    } catch (ReflectiveOperationException e) {
      if (!WARNED.getAndSet(true)) {
        LOG.warn(
            "This Spark's UnsafeRowSerializer is not as expected, so rows take a slower path", e);
      }
      return null;
    }
  }

  private static Object field(Serializer serializer, String name)
      throws ReflectiveOperationException {
    Field field = serializer.getClass().getDeclaredField(name);
    field.setAccessible(true);
    return field.get(serializer);
  }

  public int numFields() {
    return numFields;
  }

  /** AQE broadcasts a join side by this metric: left at 0, every side looks small enough. */
  public void addDataSize(long rowBytes) {
    if (dataSize != null) {
      dataSize.add(rowBytes);
    }
  }
}
