package dev.slipstream.shuffle;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class ArenaCompressionPolicyTest {
  private final AtomicLong clockNanos = new AtomicLong();
  private final AtomicInteger questions = new AtomicInteger();

  private ArenaCompressionPolicy policy(boolean mayStoreRaw, boolean hasRdma) {
    return new ArenaCompressionPolicy(mayStoreRaw, hasRdma, clockNanos::get);
  }

  private void check(ArenaCompressionPolicy policy, boolean spansHosts) {
    policy.checkHosts(() -> questions.incrementAndGet() > 0 && spansHosts);
  }

  @Test
  void withNoRdmaFramesAreCompressedOnceAnotherHostJoinsAndPeersAreToldOfTheEarlierOnes() {
    ArenaCompressionPolicy policy = policy(true, false);
    check(policy, false);
    check(policy, true);
    assertThat(policy.storesRaw()).as("with no map, nobody asked").isTrue();
    for (int round = 0; round < 5; round++) {
      policy.noteWriter();
      check(policy, round == 0);
      assertThat(policy.storesRaw()).isFalse();
    }
    assertThat(questions).hasValue(2);
    assertThat(policy.mayHoldRaw()).isTrue();
  }

  @ParameterizedTest
  @CsvSource({"true, true, true", "true, false, false", "false, true, false"})
  void onManyHostsOnlyRdmaLeavesFramesRaw(boolean mayStoreRaw, boolean hasRdma, boolean raw) {
    ArenaCompressionPolicy policy = policy(mayStoreRaw, hasRdma);
    check(policy, true);
    assertThat(policy.mayHoldRaw()).isEqualTo(raw);
    assertThat(policy.storesRaw()).isEqualTo(raw);
  }

  @Test
  void aFetchMakesItCompressForAWhile() {
    ArenaCompressionPolicy policy = policy(true, true);
    policy.noteFetch();
    clockNanos.addAndGet(TimeUnit.SECONDS.toNanos(299));
    assertThat(policy.storesRaw()).isFalse();
    assertThat(policy.mayHoldRaw()).isTrue();
    clockNanos.addAndGet(TimeUnit.SECONDS.toNanos(1));
    assertThat(policy.storesRaw()).isTrue();
  }
}
