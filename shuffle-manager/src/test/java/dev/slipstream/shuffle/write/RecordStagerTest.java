package dev.slipstream.shuffle.write;

import static org.assertj.core.api.Assertions.assertThat;

import dev.slipstream.common.compat.RowChecksums;
import dev.slipstream.shuffle.LocalSpark;
import dev.slipstream.shuffle.format.ShuffleSerializer;
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.util.List;
import org.apache.spark.HashPartitioner;
import org.apache.spark.ShuffleDependency;
import org.apache.spark.SparkConf;
import org.apache.spark.api.java.JavaPairRDD;
import org.apache.spark.rdd.ShuffledRDD;
import org.apache.spark.serializer.KryoSerializer;
import org.apache.spark.serializer.Serializer;
import org.apache.spark.shuffle.BaseShuffleHandle;
import org.apache.spark.sql.catalyst.expressions.UnsafeRow;
import org.apache.spark.sql.execution.UnsafeRowSerializer;
import org.junit.jupiter.api.Test;
import scala.Product2;
import scala.Tuple2;
import scala.collection.Iterator;

class RecordStagerTest {
  private static final int RECORDS = 1_000_000;

  @SuppressWarnings("unchecked")
  private static BaseShuffleHandle<Object, Object, Object> handleFor(Serializer serializer) {
    JavaPairRDD<Object, Object> input = LocalSpark.CONTEXT.parallelizePairs(List.of());
    var shuffled =
        (ShuffledRDD<Object, Object, Object>) input.partitionBy(new HashPartitioner(4)).rdd();
    var dependency =
        (ShuffleDependency<Object, Object, Object>)
            shuffled.setSerializer(serializer).dependencies().head();
    return (BaseShuffleHandle<Object, Object, Object>) dependency.shuffleHandle();
  }

  private static double allocatedPerRecord(Serializer serializer, Object value) throws IOException {
    var threads = (com.sun.management.ThreadMXBean) ManagementFactory.getThreadMXBean();
    var handle = handleFor(serializer);
    Product2<Object, Object> record = new Tuple2<>(3, value);
    try (StagingMemory memory = new StagingMemory(LocalSpark.newTask(), 4, 0)) {
      StagingBuffer staging = new StagingBuffer(4, memory, (full, endedBelow) -> null);
      var stager =
          new RecordStager<>(
              handle,
              ShuffleSerializer.of(serializer),
              new RowChecksums(handle.dependency()),
              staging,
              null);
      // Once to get the buffer and to load classes.
      stager.stage(Iterator.fill(10_000, () -> record));
      long before = threads.getCurrentThreadAllocatedBytes();
      long staged = stager.stage(Iterator.fill(RECORDS, () -> record));
      long allocated = threads.getCurrentThreadAllocatedBytes() - before;
      assertThat(staged).isEqualTo(RECORDS);
      return (double) allocated / RECORDS;
    }
  }

  @Test
  void aRowCostsNoAllocation() throws IOException {
    UnsafeRow row = UnsafeRow.createFromByteArray(24, 2);
    assertThat(allocatedPerRecord(new UnsafeRowSerializer(2, null), row)).isLessThan(1);
  }

  @Test
  void aKryoRecordCostsNoAllocation() throws IOException {
    assertThat(allocatedPerRecord(new KryoSerializer(new SparkConf(false)), new byte[20]))
        .isLessThan(1);
  }
}
