package dev.slipstream.shuffle;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;
import org.junit.jupiter.api.Test;

class ArenaCompressionPolicyTest {
  private final AtomicLong clockNanos = new AtomicLong();
  private final AtomicInteger questions = new AtomicInteger();
  private boolean spansHosts;

  private ArenaCompressionPolicy policy(boolean mayStoreRaw, boolean hasRdma) {
    return new ArenaCompressionPolicy(
        mayStoreRaw, hasRdma, () -> questions.incrementAndGet() > 0 && spansHosts, clockNanos::get);
  }

  private void pass(int seconds) {
    clockNanos.addAndGet(TimeUnit.SECONDS.toNanos(seconds));
  }

  @Test
  void withNoRdmaFramesAreCompressedOnceAnotherHostJoins() {
    ArenaCompressionPolicy policy = policy(true, false);
    assertThat(policy.storesRaw()).isTrue();
    spansHosts = true;
    assertThat(policy.storesRaw()).isTrue();
    for (int round = 0; round < 5; round++) {
      pass(1);
      assertThat(policy.storesRaw()).isFalse();
    }
    assertThat(questions).hasValue(2);
    assertThat(policy(true, true).storesRaw()).isTrue();
    assertThat(policy(false, true).storesRaw()).isFalse();
  }

  @Test
  void aFetchMakesItCompressForAWhileThoughPeersMayNot() {
    ArenaCompressionPolicy policy = policy(true, true);
    policy.noteFetch();
    pass(299);
    assertThat(policy.storesRaw()).isFalse();
    assertThat(policy.peersMayStoreRaw()).isTrue();
    pass(1);
    assertThat(policy.storesRaw()).isTrue();
  }
}
