package dev.slipstream.report;

import dev.slipstream.common.metrics.Counter;
import dev.slipstream.common.metrics.ExecutorEventBuffer;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.Map;
import java.util.function.Consumer;

/** Reports as an executor would make them. */
final class Reports {
  static final String VERSION = "1.2.3";

  private Reports() {}

  static byte[] of(String executor, long arenaUsed, Consumer<ExecutorEventBuffer.Entries> fill) {
    ExecutorEventBuffer.Entries entries = new ExecutorEventBuffer.Entries();
    fill.accept(entries);
    try {
      return new ExecutorReport(executor, arenaUsed, 100 << 20, entries).encode(VERSION);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  static byte[] counting(int stage, Counter counter, long amount) {
    return of(
        "1",
        0,
        entries ->
            entries
                .counts()
                .put(new ExecutorEventBuffer.StageId(stage, 0), Map.of(counter, amount)));
  }
}
