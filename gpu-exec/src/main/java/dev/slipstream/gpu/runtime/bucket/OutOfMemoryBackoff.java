package dev.slipstream.gpu.runtime.bucket;

import java.time.Duration;
import java.util.OptionalLong;
import java.util.function.LongSupplier;

/**
 * Remembers for a while that memory ran out, so that not every batch finds it out again by failing.
 * It forgets, because another process may have let go meanwhile. Any thread may use it.
 */
public final class OutOfMemoryBackoff {
  public static final Duration REMEMBERED_FOR = Duration.ofMinutes(1);

  private final LongSupplier clockNanos;
  private volatile OptionalLong sinceNanos = OptionalLong.empty();

  public OutOfMemoryBackoff(LongSupplier clockNanos) {
    this.clockNanos = clockNanos;
  }

  public void note() {
    sinceNanos = OptionalLong.of(clockNanos.getAsLong());
  }

  void forget() {
    sinceNanos = OptionalLong.empty();
  }

  public boolean isRecent() {
    OptionalLong since = sinceNanos;
    return since.isPresent()
        && clockNanos.getAsLong() - since.getAsLong() < REMEMBERED_FOR.toNanos();
  }
}
