package dev.slipstream.shuffle.store.eviction;

import static org.assertj.core.api.Assertions.assertThat;

import dev.slipstream.shuffle.LocalSpark;
import java.util.List;
import org.apache.spark.HashPartitioner;
import org.apache.spark.ShuffleDependency;
import org.apache.spark.api.java.JavaPairRDD;
import org.junit.jupiter.api.Test;
import scala.Tuple2;

class IdleShuffleTrackerTest {
  private static final IdleShuffleTracker LIVENESS = new IdleShuffleTracker();

  private static int idOf(JavaPairRDD<?, ?> shuffled) {
    return ((ShuffleDependency<?, ?, ?>) shuffled.rdd().dependencies().head()).shuffleId();
  }

  private static int[] idleAmong(int... ids) throws Exception {
    LocalSpark.CONTEXT.sc().listenerBus().waitUntilEmpty();
    return LIVENESS.idleAmong(ids);
  }

  @Test
  void aShuffleIsIdleOnlyWhileNoStageNeedsIt() throws Exception {
    LocalSpark.CONTEXT.sc().addSparkListener(LIVENESS);
    var first =
        LocalSpark.CONTEXT
            .parallelizePairs(List.of(new Tuple2<>(1, 1)))
            .partitionBy(new HashPartitioner(2));
    var second = first.partitionBy(new HashPartitioner(1));
    int[] ids = {idOf(first), idOf(second)};
    assertThat(idleAmong(ids)).isEmpty();
    for (int reading = 0; reading < 2; reading++) {
      assertThat(second.map(record -> idleAmong(ids)).collect().get(0)).containsExactly(ids[0]);
      assertThat(idleAmong(ids)).isEqualTo(ids);
    }
  }
}
