package dev.slipstream.gpu.runtime;

import static dev.slipstream.model.engine.EngineMetrics.Stat.BATCHES;
import static dev.slipstream.model.engine.EngineMetrics.Stat.CAPTURES;
import static dev.slipstream.model.engine.EngineMetrics.Stat.COMPUTE_NANOS;
import static dev.slipstream.model.engine.EngineMetrics.Stat.COPY_NANOS;
import static dev.slipstream.model.engine.EngineMetrics.Stat.GPU_ROWS;
import static dev.slipstream.model.engine.EngineMetrics.Stat.PADDING_ROWS;
import static dev.slipstream.model.engine.EngineMetrics.Stat.REPLAYS;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.slipstream.common.conf.GpuMode;
import dev.slipstream.gpu.cuda.TestGpu;
import dev.slipstream.gpu.cuda.driver.DriverApi;
import dev.slipstream.gpu.kernels.Count;
import dev.slipstream.gpu.kernels.KernelProgram;
import dev.slipstream.gpu.kernels.KernelProgramAdapter;
import dev.slipstream.gpu.kernels.Launch;
import dev.slipstream.gpu.plan.GpuProgram;
import dev.slipstream.gpu.plan.LaunchPlan;
import dev.slipstream.gpu.plan.UnsupportedModelException;
import dev.slipstream.gpu.runtime.bucket.BucketPlanCache;
import dev.slipstream.gpu.runtime.device.LaunchMode;
import dev.slipstream.model.engine.EngineMetrics;
import dev.slipstream.model.engine.InferenceEngine;
import dev.slipstream.model.tensor.ElementType;
import dev.slipstream.model.tensor.Shape;
import dev.slipstream.model.tensor.Tensor;
import java.util.List;
import java.util.OptionalLong;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;

@ExtendWith(TestGpu.class)
@Tag(TestGpu.BUNDLED)
@Tag(TestGpu.SMOKE)
class ReplayTest {
  @Test
  void capturesOncePerBucketOverManyTasksAndGivesFreshAnswers() {
    try (TestExecutor executor = TestExecutor.withSlots(4)) {
      for (int task = 0; task < 20; task++) {
        for (int rows : new int[] {1, 5, 8, 100}) {
          executor.run(Affine.by(2), rows);
        }
      }
      assertThat(executor.count(CAPTURES)).isEqualTo(3);
      assertThat(executor.count(REPLAYS)).isEqualTo(77);
      assertThat(executor.count(BATCHES)).isEqualTo(80);
      assertThat(executor.count(GPU_ROWS)).isEqualTo(20 * 114);
      assertThat(executor.count(PADDING_ROWS)).isEqualTo(20 * (3 + 28));
      assertThat(executor.count(COPY_NANOS)).isPositive();
      assertThat(executor.count(COMPUTE_NANOS)).isPositive();
    }
  }

  @Test
  void capturesOnceInEachSlot() {
    Affine affine = Affine.by(3);
    try (TestExecutor executor = TestExecutor.withSlots(3)) {
      for (int round = 0; round < 5; round++) {
        try (InferenceEngine task = executor.task(affine)) {
          IntStream.range(0, 7)
              .mapToObj(i -> affine.submit(task, 16, executor.counts))
              .toList()
              .forEach(Affine.Submitted::check);
        }
      }
      assertThat(executor.count(CAPTURES)).isEqualTo(3);
      assertThat(executor.count(REPLAYS)).isEqualTo(32);
    }
  }

  @Test
  void aReplayIsOneLaunchAndOneWaitAndUploadsOnlyTheRows() {
    Affine affine = Affine.of(2, 4, 1 << 20);
    long uploadedBefore = TestGpu.count("bytes to device");
    try (TestExecutor executor = TestExecutor.withSlots(2)) {
      executor.run(affine, 8);
      long launches = TestGpu.count("cuLaunchKernel");
      long graphLaunches = TestGpu.count("cuGraphLaunch");
      long copies = TestGpu.count("cuMemcpyHtoDAsync") + TestGpu.count("cuMemcpyDtoHAsync");
      long records = TestGpu.count("cuEventRecordWithFlags");
      long waits = TestGpu.count("cuStreamSynchronize");
      long allocations = TestGpu.count("cuMemAlloc");
      for (int task = 0; task < 10; task++) {
        executor.run(affine, 8);
      }
      assertThat(TestGpu.count("cuLaunchKernel")).isEqualTo(launches);
      assertThat(TestGpu.count("cuMemAlloc")).isEqualTo(allocations);
      assertThat(TestGpu.count("cuGraphLaunch")).isEqualTo(graphLaunches + 10);
      assertThat(TestGpu.count("cuStreamSynchronize")).isEqualTo(waits + 10);
      assertThat(TestGpu.count("cuMemcpyHtoDAsync") + TestGpu.count("cuMemcpyDtoHAsync"))
          .isEqualTo(copies);
      assertThat(TestGpu.count("cuEventRecordWithFlags")).isEqualTo(records);
      assertThat(TestGpu.count("bytes to device") - uploadedBefore).isEqualTo((1 << 20) + 11 * 128);
    }
  }

  @Test
  void aSecondBatchIsQueuedWhileTheFirstIsUnderWay() {
    Affine affine = Affine.by(2);
    try (TestExecutor executor = TestExecutor.withSlots(2);
        InferenceEngine task = executor.task(affine)) {
      Affine.Submitted first = affine.submit(task, 8, EngineMetrics.NONE);
      long waits = TestGpu.count("cuStreamSynchronize");
      Affine.Submitted second = affine.submit(task, 8, EngineMetrics.NONE);
      assertThat(TestGpu.count("cuStreamSynchronize")).isEqualTo(waits);
      second.check();
      first.check();
    }
  }

  @Test
  void aWaitSleeps() {
    try (TestExecutor executor = TestExecutor.withSlots(1)) {
      executor.run(Affine.by(2), 8);
      int[] flags = new int[1];
      assertThat(DriverApi.cuDevicePrimaryCtxGetState(0, flags, new int[1])).isZero();
      assertThat(flags[0] & DriverApi.CU_CTX_SCHED_MASK)
          .isEqualTo(DriverApi.CU_CTX_SCHED_BLOCKING_SYNC);
    }
  }

  @Test
  void splitsALargeBatch() {
    try (TestExecutor executor = TestExecutor.withSlots(2)) {
      executor.run(Affine.by(2), 3 * BucketPlanCache.MAX_ROWS + 5);
      assertThat(executor.count(BATCHES)).isEqualTo(4);
      assertThat(executor.count(PADDING_ROWS)).isEqualTo(3);
    }
  }

  @Test
  void plainLaunchingCapturesNothing() {
    EngineRegistry.Options options =
        new EngineRegistry.Options(GpuMode.REQUIRED, OptionalLong.empty(), 1, true, List.of(), 1);
    try (TestExecutor executor = new TestExecutor(options, LaunchMode.PLAIN)) {
      for (int task = 0; task < 3; task++) {
        executor.run(Affine.by(2), 9);
      }
      assertThat(executor.count(BATCHES)).isEqualTo(3);
      assertThat(executor.count(CAPTURES) + executor.count(REPLAYS)).isZero();
    }
  }

  @Test
  void padsWithARealRowAndClearsTheErrorFlagForEachBatch() {
    try (TestExecutor executor = TestExecutor.withSlots(1);
        InferenceEngine task = executor.engines.forKernels(lookup(10, 20, 30), List.of())) {
      InferenceEngine.Pending bad = task.submit(List.of(longs(1, 4, 2)), EngineMetrics.NONE);
      // This takes the only slot, and so meets the other batch's error, which is not its own.
      InferenceEngine.Pending good = task.submit(List.of(longs(3, 1, 2)), EngineMetrics.NONE);
      assertThat(good.get().get(0).bytes()).isEqualTo(longs(30, 10, 20).bytes());
      assertThatThrownBy(bad::get)
          .isInstanceOf(IllegalArgumentException.class)
          .hasMessageContainingAll("executor_lookup", "out of range");
    }
  }

  @Test
  void turnsIndexesIntoLabels() {
    KernelProgram lookup = lookup(1, 0, 2);
    GpuProgram labelled = withLabels(new KernelProgramAdapter(lookup), List.of("no", "yes"));
    try (TestExecutor executor = TestExecutor.withSlots(1);
        InferenceEngine task =
            executor.engines.forProgram("l", lookup.signature(), () -> labelled, List.of())) {
      assertThat(task.submit(List.of(longs(1, 2, 1)), EngineMetrics.NONE).get().get(0).strings())
          .containsExactly("yes", "no", "yes");
      assertThatThrownBy(() -> task.submit(List.of(longs(3)), EngineMetrics.NONE).get())
          .hasMessageContaining("label 2, but has 2 labels");
    }
  }

  @Test
  void refusesInputsThatAreNotThePrograms() {
    Affine affine = Affine.by(2);
    try (TestExecutor executor = TestExecutor.withSlots(1);
        InferenceEngine task = executor.task(affine)) {
      assertThatThrownBy(() -> affine.submit(task, longs(1), EngineMetrics.NONE))
          .hasMessageContaining("takes [FLOAT], but was given [INT64 [1]]");
      assertThatThrownBy(() -> affine.submit(task, Affine.wholeNumbers(2, 4), EngineMetrics.NONE))
          .hasMessageContainingAll("[?, 3]", ", 4]");
      assertThatThrownBy(() -> affine.submit(task, 0, EngineMetrics.NONE))
          .hasMessageContaining("one or more");
      affine.submit(task, 2, EngineMetrics.NONE).check();
    }
  }

  private static KernelProgram lookup(long... table) {
    return Affine.builder()
        .input("position", KernelProgram.Type.LONG)
        .output("found", KernelProgram.Type.LONG)
        .constant("table", table)
        .launch(
            Launch.of("executor_lookup")
                .grid(Count.rows().dividedBy(32))
                .block(32)
                .buffer("position")
                .buffer("table")
                .buffer("found")
                .intValue(table.length)
                .count(Count.rows())
                .errorFlag())
        .build();
  }

  private static GpuProgram withLabels(GpuProgram program, List<String> labels) {
    return new GpuProgram() {
      @Override
      public byte[] image(int computeCapability) throws UnsupportedModelException {
        return program.image(computeCapability);
      }

      @Override
      public LaunchPlan plan(List<Shape> shapes) throws UnsupportedModelException {
        LaunchPlan plan = program.plan(shapes);
        LaunchPlan.Binding out = plan.outputs().get(0);
        List<LaunchPlan.Binding> outputs =
            List.of(new LaunchPlan.Binding(out.type(), out.shape(), out.offset(), labels));
        return new LaunchPlan(
            plan.arenaBytes(), plan.inputs(), outputs, plan.steps(), plan.errorFlag());
      }
    };
  }

  private static Tensor longs(long... values) {
    Tensor tensor = Tensor.zeros(ElementType.INT64, Shape.of(values.length));
    tensor.bytes().asLongBuffer().put(values);
    return tensor;
  }
}
