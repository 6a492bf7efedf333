package dev.slipstream.search;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.slipstream.common.conf.GpuMode;
import dev.slipstream.gpu.cuda.TestGpu;
import dev.slipstream.search.SearchListener.SearchCount;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;

@ExtendWith(TestGpu.class)
class GpuSearchFaultsTest {
  private static final int OUT_OF_MEMORY = 2;
  private static final int ROW_BYTES = 8 * Float.BYTES;

  @Test
  void itemsAreUploadedOnce() {
    try (TestSearch search = new TestSearch(GpuMode.AUTO)) {
      long before = TestGpu.count("bytes to device");
      search.checkDistances(RandomVectors.GAUSSIAN, 1024 + 4, 64);
      assertThat(TestGpu.count("bytes to device") - before)
          .isBetween((1028L + 64) * ROW_BYTES, (1028L + 127) * ROW_BYTES);
    }
  }

  @Test
  void queriesWithTooManyCandidatesGoToTheCpu() {
    try (TestSearch search = new TestSearch(GpuMode.AUTO)) {
      search.checkDistances(RandomVectors.ALL_EQUAL, 4, 500);
      assertThat(search.count(SearchCount.GPU_PAIRS)).isEqualTo(4 * 500);
      assertThat(search.count(SearchCount.CPU_PAIRS)).isPositive();
    }
  }

  @Test
  void theCpuStandsInForAGpuThatFails() {
    TestGpu.fail("cuMemAlloc", OUT_OF_MEMORY, 0, 1000);
    try (TestSearch search = new TestSearch(GpuMode.AUTO)) {
      search.checkDistances(RandomVectors.GAUSSIAN, 4, 500);
      assertThat(search.count(SearchCount.GPU_PAIRS)).isZero();
      assertThat(search.count(SearchCount.CPU_PAIRS)).isEqualTo(4 * 500);
    }
  }

  @Test
  void aRequiredGpuThatFailsIsAnError() {
    TestGpu.fail("cuMemAlloc", OUT_OF_MEMORY, 0, 1000);
    try (TestSearch search = new TestSearch(GpuMode.REQUIRED)) {
      assertThatThrownBy(() -> search.checkDistances(RandomVectors.GAUSSIAN, 4, 500))
          .hasMessageContaining("required, but a nearest-neighbour join cannot run on a GPU");
    }
  }
}
