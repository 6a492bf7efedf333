package dev.slipstream.model.text;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.util.Set;
import java.util.concurrent.CancellationException;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Phaser;
import java.util.concurrent.Semaphore;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.LockSupport;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

@Timeout(value = 60, threadMode = Timeout.ThreadMode.SEPARATE_THREAD)
class BatchTokenizerTest {
  private static Tokenizer.Encoding encoding(int row) {
    return new Tokenizer.Encoding(new int[] {row}, new int[1]);
  }

  @Test
  void usesJustTheTasksCoresAndKeepsTheOrder() {
    Set<Thread> threads = ConcurrentHashMap.newKeySet();
    Phaser allThree = new Phaser(3);
    try (BatchTokenizer rows =
        new BatchTokenizer(
            500,
            row -> {
              if (threads.add(Thread.currentThread())) {
                allThree.arriveAndAwaitAdvance();
              }
              return encoding(row);
            })) {
      Set<Thread> before = Thread.getAllStackTraces().keySet();
      rows.start(3);
      assertThat(Thread.getAllStackTraces().keySet())
          .filteredOn(thread -> !before.contains(thread) && thread.getName().contains("tokenizer"))
          .hasSize(2);
      // The helpers wait for this thread, which must therefore take a row too.
      assertThat(rows.get(499).ids()).containsExactly(499);
      for (int row = 0; row < 500; row++) {
        assertThat(rows.get(row).ids()).containsExactly(row);
      }
    }
    assertThat(threads).hasSize(3);
  }

  @Test
  void aRowsFailureIsThrownAsItIs() {
    RuntimeException failure = new IllegalArgumentException("too long");
    try (BatchTokenizer rows =
        new BatchTokenizer(
            100,
            row -> {
              throw failure;
            })) {
      rows.start(2);
      assertThatThrownBy(() -> rows.get(0)).isSameAs(failure);
    }
  }

  @Test
  void aKilledTaskLeavesNoHelperInTheTokenizer() {
    AtomicInteger inside = new AtomicInteger();
    Semaphore entered = new Semaphore(0);
    try (BatchTokenizer rows =
        new BatchTokenizer(
            10_000,
            row -> {
              inside.incrementAndGet();
              entered.release();
              LockSupport.parkNanos(50_000_000);
              inside.decrementAndGet();
              return encoding(row);
            })) {
      rows.start(2);
      entered.acquireUninterruptibly();
      Thread.currentThread().interrupt();
      assertThatThrownBy(() -> rows.get(0)).isInstanceOf(CancellationException.class);
    }
    assertThat(Thread.interrupted()).isTrue();
    assertThat(inside).hasValue(0);
  }
}
