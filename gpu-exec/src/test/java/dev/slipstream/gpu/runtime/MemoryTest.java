package dev.slipstream.gpu.runtime;

import static dev.slipstream.model.engine.EngineMetrics.Stat.BATCHES;
import static dev.slipstream.model.engine.EngineMetrics.Stat.CAPTURES;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.slipstream.common.conf.GpuMode;
import dev.slipstream.gpu.cuda.TestGpu;
import dev.slipstream.gpu.runtime.bucket.OutOfMemoryBackoff;
import dev.slipstream.model.engine.EngineMetrics;
import dev.slipstream.model.engine.InferenceEngine;
import java.util.OptionalLong;
import java.util.stream.Stream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

@ExtendWith(TestGpu.class)
@Tag(TestGpu.BUNDLED)
class MemoryTest {
  private static final int MIB = 1 << 20;
  private static final int OUT_OF_MEMORY = 2;

  @Test
  void evictsWhatWasUsedLongestAgo() {
    Affine a = Affine.of(1, 1, 4 * MIB);
    Affine b = Affine.of(2, 1, 4 * MIB);
    Affine c = Affine.of(3, 1, 4 * MIB);
    try (TestExecutor executor = TestExecutor.withMemory(10 * MIB)) {
      Stream.of(a, b, a, c, a, c).forEach(model -> executor.run(model, 8));
      assertThat(executor.count(CAPTURES)).isEqualTo(3);
      executor.run(b, 8);
      assertThat(executor.count(CAPTURES)).isEqualTo(4);
      assertThat(executor.engines.usedDeviceBytes()).isBetween(8L * MIB, 10L * MIB);
    }
  }

  @Test
  void finishesAnotherModelsBatchBeforeEvictingIt() {
    Affine a = Affine.of(1, 1, 4 * MIB);
    try (TestExecutor executor = TestExecutor.withMemory(5 * MIB);
        InferenceEngine task = executor.task(a)) {
      Affine.Submitted underWay = a.submit(task, 8, EngineMetrics.NONE);
      executor.run(Affine.of(2, 1, 4 * MIB), 8);
      underWay.check();
      a.submit(task, 8, EngineMetrics.NONE).check();
    }
  }

  @Test
  void evictsNothingForASpareSlot() {
    Affine bystander = Affine.of(1, 1, MIB);
    Affine wide = Affine.of(2, 512, 4);
    try (TestExecutor executor = TestExecutor.withMemory(3 * MIB);
        InferenceEngine task = executor.task(wide)) {
      executor.run(bystander, 8);
      Affine.Submitted first = wide.submit(task, 256, executor.counts);
      wide.submit(task, 256, executor.counts).check();
      first.check();
      executor.run(bystander, 8);
      assertThat(executor.count(CAPTURES)).isEqualTo(2);
    }
  }

  @Test
  void usesSmallerBatchesWhereTheBudgetIsTooSmall() {
    try (TestExecutor executor = TestExecutor.withMemory(MIB)) {
      // 128 rows take half of it, in and out, and 256 leave nothing for graphs.
      executor.run(Affine.of(2, 512, 4), 512);
      assertThat(executor.count(BATCHES)).isEqualTo(4);
      assertThat(executor.engines.usedDeviceBytes()).isBetween(MIB / 2L, (long) MIB);
    }
  }

  @Test
  void replacesASlotThatIsOutgrown() {
    Affine wide = Affine.of(2, 512, 4);
    try (TestExecutor executor = TestExecutor.of(GpuMode.AUTO, OptionalLong.of(8 * MIB), 1)) {
      executor.run(wide, 128);
      executor.run(wide, 256);
      assertThat(executor.engines.usedDeviceBytes()).isBetween((long) MIB, MIB * 3L / 2);
    }
  }

  @Test
  void saysTheNumbersWhenNothingFitsAndEvictsNothing() {
    try (TestExecutor executor = TestExecutor.withMemory(MIB)) {
      executor.run(Affine.by(2), 8);
      assertThatThrownBy(() -> executor.run(Affine.of(2, 1, 2 * MIB), 8))
          .hasMessageContainingAll("2097152", "1048576", "spark.slipstream.gpu.memory");
      executor.run(Affine.by(2), 8);
      assertThat(executor.count(CAPTURES)).isEqualTo(1);
    }
  }

  @Test
  void keepsABoundedNumberOfUnusedProgramsAndAllThatAreInUse() {
    Affine inUse = Affine.by(-1);
    try (TestExecutor executor = TestExecutor.withSlots(1);
        InferenceEngine task = executor.task(inUse)) {
      inUse.submit(task, 8, executor.counts).check();
      long each = executor.engines.usedDeviceBytes();
      for (int i = 0; i < 3 * EngineRegistry.MAX_UNUSED; i++) {
        executor.run(Affine.by(i), 8);
      }
      assertThat(executor.engines.usedDeviceBytes())
          .isEqualTo(each * (EngineRegistry.MAX_UNUSED + 1));
      inUse.submit(task, 8, executor.counts).check();
      assertThat(executor.count(EngineMetrics.Stat.REPLAYS)).isEqualTo(1);
    }
  }

  @Test
  void theDefaultBudgetIsAShareOfFreeMemory() {
    TestGpu.setMemoryBytes(10 * MIB);
    try (TestExecutor executor = TestExecutor.withSlots(1)) {
      assertThatThrownBy(() -> executor.run(Affine.of(2, 1, 9 * MIB), 1))
          .hasMessageContaining("may use " + 8 * MIB);
    }
  }

  @Test
  void evictsAndThenShrinksWhenTheDeviceHasLessThanTheBudget() {
    TestGpu.setMemoryBytes(MIB * 3 / 2);
    Affine wide = Affine.of(2, 512, 4);
    try (TestExecutor executor = TestExecutor.withMemory(100 * MIB)) {
      executor.run(Affine.of(1, 1, MIB), 8);
      executor.run(wide, 256);
      assertThat(executor.count(BATCHES)).as("eviction was enough").isEqualTo(2);
      executor.run(wide, 512);
      assertThat(executor.count(BATCHES)).isEqualTo(4);

      TestGpu.setMemoryBytes(100 * MIB);
      executor.run(wide, 512);
      assertThat(executor.count(BATCHES)).as("the shortage is remembered").isEqualTo(6);
      executor.clockNanos.addAndGet(OutOfMemoryBackoff.REMEMBERED_FOR.toNanos());
      executor.run(wide, 512);
      assertThat(executor.count(BATCHES)).as("and then forgotten").isEqualTo(7);
    }
  }

  /** The fixture fails each of these if the half-made slot or upload leaks. */
  @ParameterizedTest
  @CsvSource({
    "cuDevicePrimaryCtxRetain, 0",
    "cuMemGetInfo, 0",
    "cuModuleLoadDataEx, 0",
    "cuMemAlloc, 0",
    "cuMemAlloc, 1",
    "cuMemHostAlloc, 0",
    "cuStreamCreate, 0",
    "cuStreamCreate, 1",
    "cuEventCreate, 2",
    "cuMemcpyHtoDAsync, 0",
    "cuLaunchKernel, 0",
    "cuLaunchKernel, 1",
    "cuGraphInstantiateWithParams, 0",
    "cuGraphUpload, 0",
    "cuGraphLaunch, 0"
  })
  void recoversWhenAnyOneCallRunsOutOfMemory(String call, int skip) {
    long callsBefore = TestGpu.count(call);
    TestGpu.fail(call, OUT_OF_MEMORY, skip, 1);
    try (TestExecutor executor = TestExecutor.withSlots(1)) {
      executor.run(Affine.by(2), 8);
      executor.run(Affine.by(2), 8);
      assertThat(executor.count(BATCHES)).isEqualTo(2);
      assertThat(TestGpu.count(call)).isGreaterThan(callsBefore + skip);
    }
  }
}
