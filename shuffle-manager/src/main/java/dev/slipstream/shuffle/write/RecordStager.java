package dev.slipstream.shuffle.write;

import dev.slipstream.common.compat.RowChecksums;
import dev.slipstream.common.compat.SparkSorters;
import dev.slipstream.common.compat.UnsafeRowFormat;
import dev.slipstream.shuffle.format.ShuffleSerializer;
import java.io.IOException;
import org.apache.spark.TaskContext;
import org.apache.spark.serializer.SerializationStream;
import org.apache.spark.serializer.SerializerInstance;
import org.apache.spark.shuffle.BaseShuffleHandle;
import org.apache.spark.shuffle.sort.BypassMergeSortShuffleHandle;
import org.apache.spark.shuffle.sort.SerializedShuffleHandle;
import org.apache.spark.sql.catalyst.expressions.UnsafeRow;
import org.apache.spark.util.collection.ExternalSorter;
import scala.Product2;
import scala.collection.Iterator;
import scala.reflect.ClassTag;

/**
 * Serializes a task's records into its staging buffer, by the fastest way that the shuffle allows.
 * Wherever Spark's own writer serializes a record at once, so does this: the caller may reuse it.
 */
record RecordStager<K, V, C>(
    BaseShuffleHandle<K, V, C> handle,
    ShuffleSerializer serializer,
    RowChecksums checksums,
    StagingBuffer staging,
    TaskContext context) {
  private static final ClassTag<Object> ANY = ClassTag.Any();

  private int partitionOf(K key) {
    return handle.dependency().partitioner().getPartition(key);
  }

  /** Returns how many records were written, which a combiner makes fewer than were read. */
  long stage(Iterator<Product2<K, V>> records) throws IOException {
    if (handle.dependency().mapSideCombine()) {
      return throughSorter(records);
    }
    UnsafeRowFormat rows = serializer.rowFormat();
    if (rows != null) {
      return asRows(records, rows);
    }
    // A user's serializer gets the streams that Spark's own writer would give it.
    if (serializer.isRelocatingKryo() || handle instanceof SerializedShuffleHandle) {
      return throughOneStream(records);
    }
    return handle instanceof BypassMergeSortShuffleHandle
        ? throughStreamPerPartition(records)
        : throughSorter(records);
  }

  private long asRows(Iterator<Product2<K, V>> records, UnsafeRowFormat format) throws IOException {
    long count = 0;
    long rowBytes = 0;
    while (records.hasNext()) {
      Product2<K, V> record = records.next();
      K key = record._1();
      UnsafeRow row = (UnsafeRow) record._2();
      int partition = partitionOf(key);
      checksums.update(partition, key, row);
      staging.writeSized(partition, row.getBaseObject(), row.getBaseOffset(), row.getSizeInBytes());
      rowBytes += row.getSizeInBytes();
      count++;
    }
    format.addDataSize(rowBytes);
    return count;
  }

  private long throughOneStream(Iterator<Product2<K, V>> records) {
    long count = 0;
    StagingOutputStream out = new StagingOutputStream(staging, 0);
    // What a stream writes as it opens and closes belongs to no partition.
    out.discard();
    try (SerializationStream stream = serializer.newInstance().serializeStream(out)) {
      try {
        while (records.hasNext()) {
          Product2<K, V> record = records.next();
          int partition = partitionOf(record._1());
          out.select(partition);
          write(record, stream);
          stream.flush();
          checksums.update(partition, record._1(), record._2());
          count++;
        }
      } finally {
        out.discard();
      }
    }
    return count;
  }

  private long throughStreamPerPartition(Iterator<Product2<K, V>> records) {
    long count = 0;
    SerializerInstance instance = serializer.newInstance();
    var streams = new SerializationStream[handle.dependency().partitioner().numPartitions()];
    while (records.hasNext()) {
      Product2<K, V> record = records.next();
      int partition = partitionOf(record._1());
      if (streams[partition] == null) {
        streams[partition] = instance.serializeStream(new StagingOutputStream(staging, partition));
      }
      write(record, streams[partition]);
      checksums.update(partition, record._1(), record._2());
      count++;
    }
    for (SerializationStream stream : streams) {
      if (stream != null) {
        stream.flush();
        stream.close();
      }
    }
    return count;
  }

  private long throughSorter(Iterator<Product2<K, V>> records) {
    // This keeps the buffer small. The sorter only estimates what it holds, so the heap may be full
    // although memory seems free.
    staging.expectPartitionOrder();
    long count = 0;
    ExternalSorter<K, V, C> sorter = SparkSorters.forWrite(context, handle.dependency());
    try {
      sorter.insertAll(records);
      SerializerInstance instance = serializer.newInstance();
      for (var partitions = sorter.partitionedIterator(); partitions.hasNext(); ) {
        var partition = partitions.next();
        count += writeBlock((Integer) partition._1(), partition._2(), instance);
      }
      context.taskMetrics().incMemoryBytesSpilled(sorter.memoryBytesSpilled());
      context.taskMetrics().incDiskBytesSpilled(sorter.diskBytesSpilled());
      context.taskMetrics().incPeakExecutionMemory(sorter.peakMemoryUsedBytes());
    } finally {
      sorter.stop();
    }
    return count;
  }

  private long writeBlock(
      int partition, Iterator<Product2<K, C>> records, SerializerInstance instance) {
    long count = 0;
    if (records.hasNext()) {
      try (SerializationStream stream =
          instance.serializeStream(new StagingOutputStream(staging, partition))) {
        for (; records.hasNext(); count++) {
          write(records.next(), stream);
        }
        stream.flush();
      }
    }
    return count;
  }

  private static void write(Product2<?, ?> record, SerializationStream stream) {
    stream.writeKey(record._1(), ANY);
    stream.writeValue(record._2(), ANY);
  }
}
