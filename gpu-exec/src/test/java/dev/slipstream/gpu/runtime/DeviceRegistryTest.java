package dev.slipstream.gpu.runtime;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.slipstream.common.conf.GpuMode;
import dev.slipstream.gpu.cuda.CudaContext;
import dev.slipstream.gpu.cuda.CudaDevice;
import dev.slipstream.gpu.cuda.TestGpu;
import dev.slipstream.gpu.runtime.bucket.BucketPlanCache;
import dev.slipstream.gpu.runtime.device.LaunchMode;
import dev.slipstream.model.engine.EngineMetrics;
import dev.slipstream.model.engine.InferenceEngine;
import java.util.ArrayList;
import java.util.List;
import java.util.OptionalLong;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;

@ExtendWith(TestGpu.class)
@Tag(TestGpu.BUNDLED)
class DeviceRegistryTest {
  @Test
  void makesNoContextBeforeTheFirstBatch() {
    Affine affine = Affine.by(2);
    long starts = TestGpu.count("cuInit");
    long contexts = TestGpu.count("contexts");
    try (TestExecutor executor = TestExecutor.withSlots(1);
        InferenceEngine task = executor.task(affine)) {
      assertThat(TestGpu.count("cuInit")).isEqualTo(starts);
      affine.submit(task, 1, EngineMetrics.NONE).check();
      assertThat(TestGpu.count("contexts")).isEqualTo(contexts + 1);
    }
  }

  @Test
  void anOrdinalAndAUuidNameTheSameDevice() {
    String uuid = TestGpu.assumeAvailable().device(0).uuid();
    try (TestExecutor executor = assigned("0")) {
      for (String address : List.of("0", uuid, uuid.substring(4), uuid.substring(0, 12))) {
        executor.run(Affine.by(2), 4, address);
      }
      assertThat(executor.count(EngineMetrics.Stat.CAPTURES)).isEqualTo(1);
      assertThatThrownBy(() -> executor.run(Affine.by(2), 4, "99"))
          .hasMessageContainingAll("'99'", "0=" + uuid);
    }
  }

  @Test
  void aTaskRunsOnItsOwnDevice() {
    TestGpu.setDeviceCount(4);
    try (TestExecutor executor = assigned("1", "3")) {
      for (String address : List.of("3", "3", "1", "3", "1")) {
        executor.run(Affine.by(2), 4, address);
      }
      assertThat(devicesInUse()).containsExactly(1, 3);
      assertThat(executor.count(EngineMetrics.Stat.CAPTURES)).isEqualTo(2);
    }
  }

  @Test
  void aTaskWithSeveralDevicesUsesThemAll() {
    TestGpu.setDeviceCount(4);
    try (TestExecutor executor = assigned("0", "1", "2")) {
      executor.run(Affine.by(2), 2 * BucketPlanCache.MAX_ROWS, "2", "1");
      assertThat(devicesInUse()).containsExactly(1, 2);
    }
  }

  @Test
  void tasksWithNoDeviceOfTheirOwnShareTheExecutors() {
    TestGpu.setDeviceCount(4);
    try (TestExecutor executor = assigned("2", "3")) {
      executor.run(Affine.by(2), 4);
      executor.run(Affine.by(2), 4);
      assertThat(devicesInUse()).containsExactly(2, 3);
    }
  }

  @Test
  void takesNoDeviceThatSparkDidNotAssign() {
    try (TestExecutor executor = assigned()) {
      assertThatThrownBy(() -> executor.run(Affine.by(2), 4))
          .hasMessageContaining("spark.executor.resource.gpu.amount");
    }
  }

  private static TestExecutor assigned(String... addresses) {
    return new TestExecutor(
        new EngineRegistry.Options(
            GpuMode.AUTO, OptionalLong.empty(), 1, false, List.of(addresses), 1),
        LaunchMode.REPLAY);
  }

  private static List<Integer> devicesInUse() {
    List<Integer> ordinals = new ArrayList<>();
    for (CudaDevice device : TestGpu.assumeAvailable().devices()) {
      try (CudaContext context = device.retainContext()) {
        if (context.freeBytes() < device.memoryBytes()) {
          ordinals.add(device.ordinal());
        }
      }
    }
    return ordinals;
  }
}
