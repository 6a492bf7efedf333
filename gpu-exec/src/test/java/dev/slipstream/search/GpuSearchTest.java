package dev.slipstream.search;

import static org.assertj.core.api.Assertions.assertThat;

import dev.slipstream.common.conf.GpuMode;
import dev.slipstream.gpu.cuda.TestGpu;
import dev.slipstream.search.SearchListener.SearchCount;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

@Tag(TestGpu.BUNDLED)
@ExtendWith(TestGpu.class)
class GpuSearchTest {
  /** The bundle has no ONNX Runtime, so there a query with too many candidates ranks every pair. */
  @ParameterizedTest
  @EnumSource
  void findsWhatRankingEveryPairFinds(RandomVectors kind) {
    try (TestSearch search = new TestSearch(GpuMode.REQUIRED)) {
      for (int seed = 0; seed < (TestGpu.isEmulated() ? 6 : 60); seed++) {
        search.checkRandom(kind, seed, 8, 900);
      }
      assertThat(search.count(SearchCount.GPU_PAIRS)).isPositive();
    }
  }

  @Test
  void tilesReplayOneGraphAndReturnFewCandidates() {
    try (TestSearch search = new TestSearch(GpuMode.REQUIRED)) {
      search.checkDistances(RandomVectors.GAUSSIAN, 3 * 1024, 256);
      assertThat(search.count(SearchCount.GPU_PAIRS)).isEqualTo(3 * 1024 * 256);
      assertThat(search.count(SearchCount.CPU_PAIRS)).isZero();
      assertThat(search.count(SearchCount.EXACT_PAIRS)).isLessThan(3 * 1024 * 64);
      assertThat(search.count(SearchCount.CAPTURES)).isOne();
      assertThat(search.count(SearchCount.REPLAYS)).isPositive();
    }
  }
}
