package dev.slipstream.common.compat;

import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.lang.reflect.Method;
import org.apache.spark.ShuffleDependency;
import org.apache.spark.scheduler.MapStatus;
import org.apache.spark.scheduler.MapStatus$;
import org.apache.spark.storage.BlockManagerId;
import org.jspecify.annotations.Nullable;

/**
 * Spark's order-independent checksum of a map task's rows, from 4.1 on. The scheduler compares it
 * between attempts to learn that a stage must be rolled back, so it has to be what Spark's writers
 * compute. It is found by name and not by version, in case a vendor has it earlier.
 */
public final class RowChecksums {
  private static final VersionedMethod MAP_STATUS =
      VersionedMethod.method(MapStatus$.class, "apply", "BlockManagerId long[] long", "long");

  private static final @Nullable ChecksumMethods CALLS =
      MAP_STATUS.parameterCount() > 3 ? ChecksumMethods.find() : null;

  /** A record's fields are constants to the compiler, so the calls cost what direct ones do. */
  private record ChecksumMethods(
      MethodHandle ofDependency, MethodHandle update, MethodHandle aggregate) {
    static ChecksumMethods find() {
      try {
        MethodHandles.Lookup lookup = MethodHandles.publicLookup();
        Method getter = ShuffleDependency.class.getMethod("rowBasedChecksums");
        Class<?> array = getter.getReturnType();
        Class<?> checksum = array.getComponentType();
        return new ChecksumMethods(
            lookup.unreflect(getter),
            lookup
                .unreflect(checksum.getMethod("update", Object.class, Object.class))
                .asType(MethodType.genericMethodType(3).changeReturnType(void.class)),
            lookup.unreflect(checksum.getMethod("getAggregatedChecksumValue", array)));
      } catch (ReflectiveOperationException e) {
        throw new LinkageError(e.getMessage(), e);
      }
    }
  }

  private final Object[] byPartition;

  public RowChecksums(ShuffleDependency<?, ?, ?> dependency) {
    byPartition = of(dependency);
  }

  /** Empty where Spark has no row checksums, or they are off. */
  static Object[] of(ShuffleDependency<?, ?, ?> dependency) {
    try {
      return CALLS == null ? new Object[0] : (Object[]) CALLS.ofDependency.invoke(dependency);
    } catch (Throwable e) {
      throw VersionedMethod.rethrown(e);
    }
  }

  public void update(int partition, Object key, Object value) {
    if (CALLS != null && byPartition.length > 0) {
      try {
        CALLS.update.invokeExact(byPartition[partition], key, value);
      } catch (Throwable e) {
        throw VersionedMethod.rethrown(e);
      }
    }
  }

  /** The task's status, with the checksum of the rows that this object or a sorter has seen. */
  public MapStatus mapStatus(BlockManagerId location, long[] sizes, long mapId) {
    try {
      long checksum = CALLS == null ? 0 : (long) CALLS.aggregate.invoke((Object) byPartition);
      return (MapStatus) MAP_STATUS.call(MapStatus$.MODULE$, location, sizes, mapId, checksum);
    } catch (Throwable e) {
      throw VersionedMethod.rethrown(e);
    }
  }
}
