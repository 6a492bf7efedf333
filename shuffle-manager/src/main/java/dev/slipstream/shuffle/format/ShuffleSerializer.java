package dev.slipstream.shuffle.format;

import dev.slipstream.common.compat.UnsafeRowFormat;
import org.apache.spark.serializer.KryoSerializer;
import org.apache.spark.serializer.Serializer;
import org.apache.spark.serializer.SerializerInstance;
import org.jspecify.annotations.Nullable;

/**
 * A shuffle's serializer, for one task.
 *
 * @param rowFormat set if the records are Spark SQL's rows, which are copied with no stream
 */
public record ShuffleSerializer(Serializer serializer, @Nullable UnsafeRowFormat rowFormat) {
  public static ShuffleSerializer of(Serializer serializer) {
    return new ShuffleSerializer(serializer, UnsafeRowFormat.of(serializer));
  }

  /** Whether serialized records can be reordered, and streams joined, as plain bytes. */
  public boolean relocates() {
    return serializer.supportsRelocationOfSerializedObjects();
  }

  /** Only for Spark's own Kryo is it known that one stream can write and read any blocks. */
  public boolean isRelocatingKryo() {
    return serializer.getClass() == KryoSerializer.class && relocates();
  }

  public SerializerInstance newInstance() {
    return serializer.newInstance();
  }
}
