package dev.slipstream.shuffle.read.sort;

import static org.assertj.core.api.Assertions.assertThat;

import dev.slipstream.common.compat.ScalaCollections;
import dev.slipstream.shuffle.LocalSpark;
import java.math.BigInteger;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Random;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.IntStream;
import org.apache.spark.TaskContext;
import org.apache.spark.memory.MemoryConsumer;
import org.apache.spark.memory.TaskMemoryManager;
import org.apache.spark.util.SizeEstimator;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import scala.Option;
import scala.Product2;
import scala.Tuple2;
import scala.Tuple3;
import scala.collection.Iterator;
import scala.jdk.javaapi.CollectionConverters;

class PresorterTest {
  private final Random random = new Random(1);
  private final TaskContext task = LocalSpark.newTask();
  private final TaskMemoryManager memory = task.taskMemoryManager();

  private List<Product2<Integer, Integer>> records(int count, int keys) {
    return IntStream.range(0, count)
        .<Product2<Integer, Integer>>mapToObj(index -> new Tuple2<>(random.nextInt(keys), index))
        .toList();
  }

  private <V> Presorter<Integer, V> presorter(List<Product2<Integer, V>> records, long maxBytes) {
    return new Presorter<>(
        ScalaCollections.iterator(records), Comparator.naturalOrder(), task, maxBytes);
  }

  private static List<Product2<Integer, Integer>> drain(Presorter<Integer, Integer> presorter) {
    List<Product2<Integer, Integer>> out = new ArrayList<>();
    while (presorter.hasNext()) {
      out.add(presorter.next());
    }
    return out;
  }

  private static List<Product2<Integer, Integer>> stablySorted(
      List<Product2<Integer, Integer>> records) {
    return records.stream().sorted(Comparator.comparing(Product2::_1)).toList();
  }

  @Test
  void withRoomItIsAStableSort() {
    for (int round = 0; round < 200; round++) {
      var records = records(random.nextInt(1 << (round % 17)), 1 + random.nextInt(1000));
      assertThat(drain(presorter(records, Long.MAX_VALUE))).isEqualTo(stablySorted(records));
      assertThat(memory.getMemoryConsumptionForThisTask()).isZero();
    }
  }

  @Test
  void shortStretchesDoNotChangeWhatAStableSortGives() {
    var records = records(100_000, 50);
    var stretches = drain(presorter(records, 500_000));

    assertThat(stretches).isNotEqualTo(stablySorted(records));
    assertThat(stablySorted(stretches)).isEqualTo(stablySorted(records));
  }

  @Test
  void largeRecordsAreCountedAndEndAStretchEarly() {
    List<Product2<Integer, byte[]>> records = new ArrayList<>();
    for (int key = 100; key > 0; key--) {
      records.add(new Tuple2<>(key, new byte[1 << 20]));
    }
    var presorter = presorter(records, 20 << 20);

    assertThat(presorter.next()._1()).isEqualTo(81);
    assertThat(memory.getMemoryConsumptionForThisTask()).isBetween(20L << 20, 21L << 20);
    presorter.release();
  }

  @Test
  void itsMemoryGoesToTheSorterAndItWorksWithNone() {
    var records = records(50_000, 1000);
    var presorter = presorter(records, Long.MAX_VALUE);
    assertThat(presorter.hasNext()).isTrue();
    assertThat(memory.getMemoryConsumptionForThisTask()).isPositive();

    MemoryConsumer sorter = LocalSpark.takeAllMemory(task);
    long all = sorter.getUsed();
    try {
      assertThat(memory.getMemoryConsumptionForThisTask()).isEqualTo(all);
      assertThat(drain(presorter)).isEqualTo(stablySorted(records));
      assertThat(stablySorted(drain(presorter(records, Long.MAX_VALUE))))
          .isEqualTo(stablySorted(records));
    } finally {
      sorter.freeMemory(all);
    }
  }

  @Test
  void largeRecordsAfterSmallOnesAreNotReadPastTheLimit() {
    AtomicLong readBytes = new AtomicLong();
    Iterator<Product2<Integer, byte[]>> records =
        Iterator.tabulate(
            12_000,
            index -> {
              byte[] value = new byte[(int) index < 10_000 ? 8 : 100_000];
              readBytes.addAndGet(value.length);
              return new Tuple2<>(0, value);
            });
    var presorter = new Presorter<>(records, Comparator.<Integer>naturalOrder(), task, 10 << 20);
    assertThat(presorter.whole()).isNull();
    assertThat(readBytes.get())
        .isLessThan(12 << 20)
        .isLessThan(memory.getMemoryConsumptionForThisTask());
    presorter.release();
  }

  @Test
  void fromARecordOfUnknownSizeOnNothingIsHeld() {
    List<Product2<Integer, Object>> records =
        List.of(
            new Tuple2<>(5, "a"),
            new Tuple2<>(4, List.of()),
            new Tuple2<>(3, "b"),
            new Tuple2<>(2, "c"));
    var presorter = presorter(records, Long.MAX_VALUE);
    assertThat(presorter.whole()).isNull();
    assertThat(CollectionConverters.asJava(presorter.toList()))
        .extracting(Product2::_1)
        .containsExactly(4, 5, 3, 2);
    assertThat(memory.getMemoryConsumptionForThisTask()).isZero();
    var lastIsUnknown = presorter(records.subList(0, 2), Long.MAX_VALUE);
    assertThat(lastIsUnknown.whole()).isNull();
    lastIsUnknown.release();
  }

  @Test
  void aKnownSizeIsNeverBelowSparksEstimate() {
    List<Object> values =
        List.of(
            1L,
            'c',
            "",
            "я".repeat(1001),
            new byte[1001],
            new char[1001],
            new boolean[9],
            new float[1001],
            new double[1001],
            new Tuple2<>(1.5, new Tuple3<>("a", null, new long[99])));
    for (Object value : values) {
      var record = new Tuple2<>(1000, value);
      assertThat(RecordSizeBound.of(record))
          .isBetween(SizeEstimator.estimate(record), 300 + SizeEstimator.estimate(record));
    }
    for (Object value : List.of(new Object[1], BigInteger.TEN, Option.apply(1), Thread.State.NEW)) {
      assertThat(RecordSizeBound.of(new Tuple2<>(1, new Tuple2<>(new byte[1 << 20], value))))
          .isNegative();
    }
  }

  @Test
  @Timeout(60)
  void itDoesNotWaitForAnotherTasksMemory() {
    MemoryConsumer other = LocalSpark.takeAllMemory(LocalSpark.newTask());
    try {
      var records = records(50_000, 1000);
      assertThat(stablySorted(drain(presorter(records, Long.MAX_VALUE))))
          .isEqualTo(stablySorted(records));
    } finally {
      other.freeMemory(other.getUsed());
    }
  }
}
