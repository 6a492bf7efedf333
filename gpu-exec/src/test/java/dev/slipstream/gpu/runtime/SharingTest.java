package dev.slipstream.gpu.runtime;

import static dev.slipstream.model.engine.EngineMetrics.Stat.CAPTURES;
import static dev.slipstream.model.engine.EngineMetrics.Stat.GPU_ROWS;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.slipstream.common.conf.GpuMode;
import dev.slipstream.gpu.cuda.TestGpu;
import dev.slipstream.model.engine.EngineMetrics;
import dev.slipstream.model.engine.InferenceEngine;
import java.util.ArrayList;
import java.util.List;
import java.util.OptionalLong;
import java.util.SplittableRandom;
import java.util.concurrent.Callable;
import java.util.concurrent.CancellationException;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.function.IntConsumer;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Tasks that compete for slots. The time limit only turns a deadlock into a failure. */
@ExtendWith(TestGpu.class)
@Tag(TestGpu.BUNDLED)
@Timeout(value = 120, threadMode = Timeout.ThreadMode.SEPARATE_THREAD)
class SharingTest {
  @Test
  void twoChainedModelsRunUnderFourTasksWithOneSlotEach() throws Exception {
    List<Affine> models = List.of(Affine.by(2), Affine.by(-3));
    try (TestExecutor executor = TestExecutor.withSlots(1)) {
      inThreads(
          4,
          thread -> {
            // Half of the tasks chain them the other way round.
            Affine inner = models.get(thread % 2);
            Affine outer = models.get(1 - thread % 2);
            try (InferenceEngine first = executor.task(inner);
                InferenceEngine second = executor.task(outer)) {
              Affine.Submitted ahead = inner.submit(first, 16, executor.counts);
              for (int batch = 0; batch < 50; batch++) {
                Affine.Submitted chained = outer.submit(second, ahead.check(), executor.counts);
                ahead = inner.submit(first, 16, executor.counts);
                chained.check();
              }
            }
          });
      assertThat(executor.count(CAPTURES)).isEqualTo(2);
      assertThat(executor.count(GPU_ROWS)).isEqualTo(4 * 100 * 16);
    }
  }

  @Test
  void aTaskThatIsBusyElsewhereKeepsNobodyWaiting() throws Exception {
    Affine affine = Affine.by(2);
    try (TestExecutor executor = TestExecutor.withSlots(1);
        InferenceEngine slow = executor.task(affine)) {
      Affine.Submitted waiting = affine.submit(slow, 8, EngineMetrics.NONE);
      inThreads(2, thread -> executor.run(affine, 8));
      waiting.check();
    }
  }

  @Test
  void aKilledTaskReturnsItsSlot() {
    Affine affine = Affine.by(2);
    try (TestExecutor executor = TestExecutor.withSlots(2);
        InferenceEngine killed = executor.task(affine)) {
      Affine.Submitted batch = affine.submit(killed, 8, executor.counts);
      Thread.currentThread().interrupt();
      try {
        assertThatThrownBy(batch::check).isInstanceOf(CancellationException.class);
        assertThatThrownBy(() -> affine.submit(killed, 8, executor.counts))
            .isInstanceOf(CancellationException.class);
      } finally {
        assertThat(Thread.interrupted()).isTrue();
      }
      executor.run(affine, 8);
      assertThat(executor.count(CAPTURES)).as("the same slot, with its graph").isEqualTo(1);
      assertThat(executor.count(GPU_ROWS)).isEqualTo(8);
    }
  }

  @Test
  void closingABatchOrItsTaskReturnsTheSlot() {
    Affine affine = Affine.by(2);
    try (TestExecutor executor = TestExecutor.withSlots(2)) {
      InferenceEngine task = executor.task(affine);
      affine.submit(task, 8, executor.counts).pending().close();
      Affine.Submitted forgotten = affine.submit(task, 8, executor.counts);
      task.close();
      executor.run(affine, 8);
      assertThat(executor.count(CAPTURES)).as("the same slot, with its graph").isEqualTo(1);
      assertThatThrownBy(forgotten::check).hasMessageContaining("given up");
      assertThatThrownBy(() -> affine.submit(task, 8, EngineMetrics.NONE))
          .hasMessageContaining("closed");
    }
  }

  @Test
  void aTaskMayOutliveTheEngines() {
    Affine affine = Affine.by(2);
    TestExecutor executor = TestExecutor.withSlots(1);
    try (InferenceEngine task = executor.task(affine)) {
      Affine.Submitted batch = affine.submit(task, 8, EngineMetrics.NONE);
      executor.close();
      batch.check();
      assertThatThrownBy(() -> executor.task(affine)).hasMessageContaining("closed");
    }
    assertThat(executor.engines.usedDeviceBytes()).isZero();
  }

  @ParameterizedTest
  @ValueSource(ints = {1, 2, 3})
  void randomTasksGetRightAnswersWithinATightBudget(int seed) throws Exception {
    long budget = 600_000 * seed;
    List<Affine> models =
        IntStream.range(0, EngineRegistry.MAX_UNUSED + 3)
            .mapToObj(i -> Affine.of(i, 1 + 9 * i, 4 + 40_000 * i))
            .toList();
    try (TestExecutor executor = TestExecutor.of(GpuMode.AUTO, OptionalLong.of(budget), seed)) {
      inThreads(
          4,
          thread -> {
            SplittableRandom random = new SplittableRandom(100L * seed + thread);
            for (int task = 0; task < 40; task++) {
              runRandomTask(executor, models, random);
              assertThat(executor.engines.usedDeviceBytes()).isBetween(0L, budget);
            }
          });
    }
  }

  private static void runRandomTask(
      TestExecutor executor, List<Affine> models, SplittableRandom random) {
    List<Affine> chosen = random.ints(2, 0, models.size()).mapToObj(models::get).toList();
    try (InferenceEngine first = executor.task(chosen.get(0));
        InferenceEngine second = executor.task(chosen.get(1))) {
      List<Affine.Submitted> underWay = new ArrayList<>();
      for (int batch = 0; batch < 5; batch++) {
        int which = random.nextInt(2);
        int rows = 1 + random.nextInt(1 << random.nextInt(9));
        underWay.add(chosen.get(which).submit(which == 0 ? first : second, rows, executor.counts));
      }
      while (underWay.size() > 1) {
        Affine.Submitted batch = underWay.remove(random.nextInt(underWay.size()));
        if (random.nextInt(5) == 0) {
          batch.pending().close();
        } else {
          batch.check();
        }
      }
    }
  }

  private static void inThreads(int count, IntConsumer task)
      throws InterruptedException, ExecutionException {
    ExecutorService threads = Executors.newFixedThreadPool(count);
    try {
      List<Callable<Object>> tasks =
          IntStream.range(0, count)
              .mapToObj(i -> Executors.callable(() -> task.accept(i)))
              .toList();
      for (Future<Object> ended : threads.invokeAll(tasks)) {
        ended.get();
      }
    } finally {
      threads.shutdownNow();
    }
  }
}
