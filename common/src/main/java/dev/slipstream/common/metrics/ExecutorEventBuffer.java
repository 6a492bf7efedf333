package dev.slipstream.common.metrics;

import dev.slipstream.common.conf.TransportType;
import java.util.EnumMap;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Set;

/**
 * What has happened on an executor since it last told the driver. It stays small however long that
 * was. Any thread may use it.
 */
public final class ExecutorEventBuffer {
  /** For what is counted outside any task. */
  public static final StageId NO_STAGE = new StageId(-1, 0);

  private static final int MAX_REASONS = 32;
  private static final int MAX_REASON_LENGTH = 600;
  private static final String OTHER_REASONS = "other reasons, which the executors' logs have";

  /** One attempt at a stage. */
  public record StageId(int id, int attempt) {}

  /**
   * A choice and its cause.
   *
   * @param what a transport, or one of a few fixed phrases
   */
  public record Reason(String what, String why) {}

  /**
   * The entries since the last {@link #take}.
   *
   * @param peers the handshakes, by transport and why no better one was used
   */
  public record Entries(
      Map<StageId, Map<Counter, Long>> counts,
      Map<Reason, Set<String>> peers,
      Map<Reason, Long> fallbacks) {
    public Entries() {
      this(new HashMap<>(), new LinkedHashMap<>(), new LinkedHashMap<>());
    }

    public boolean isEmpty() {
      return counts.isEmpty() && peers.isEmpty() && fallbacks.isEmpty();
    }
  }

  private Entries entries = new Entries();

  synchronized void count(StageId stage, Counter counter, long amount) {
    var counts = entries.counts.computeIfAbsent(stage, any -> new EnumMap<>(Counter.class));
    counts.merge(counter, amount, Long::sum);
  }

  public synchronized void choseTransport(
      String executorId, TransportType transport, String whyNoBetter) {
    // Only a peer's latest transport counts.
    entries.peers.values().forEach(peers -> peers.remove(executorId));
    Reason reason = bounded(transport.toString(), whyNoBetter, entries.peers);
    entries.peers.computeIfAbsent(reason, any -> new HashSet<>()).add(executorId);
  }

  /** Notes that something ran in a worse way than it might have. */
  public synchronized void fellBack(String what, String why) {
    entries.fallbacks.merge(bounded(what, why, entries.fallbacks), 1L, Long::sum);
  }

  public synchronized Entries take() {
    Entries taken = entries;
    entries = new Entries();
    return taken;
  }

  private static Reason bounded(String what, String why, Map<Reason, ?> known) {
    String shortened = why.substring(0, Math.min(why.length(), MAX_REASON_LENGTH));
    return bounded(new Reason(what, shortened), known.keySet(), MAX_REASONS);
  }

  /** The reason itself, or past so many different ones, one that stands for the rest. */
  public static Reason bounded(Reason reason, Set<Reason> known, int most) {
    return known.size() < most || known.contains(reason)
        ? reason
        : new Reason(reason.what, OTHER_REASONS);
  }
}
