package dev.slipstream.model.cpu.ort;

import ai.onnxruntime.OrtException;
import dev.slipstream.common.memory.MemoryBudget;
import dev.slipstream.model.engine.EvictingMemoryBudget;
import dev.slipstream.model.onnx.OnnxModel;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.OptionalLong;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * What one session counts for in the budget: the most that it has held at one time. Any thread may
 * use it.
 *
 * <p>Its inputs are counted before they are copied. Its arena is measured after a batch, and under
 * a limit that the user set cannot pass that limit during one. The rest is an estimate.
 *
 * <p>The executor's sum is checked only after a batch, so one that is larger than any before may
 * pass the budget by what the arena grows. Not counted at all are the text of string tensors within
 * the model, folded constants, and ONNX Runtime's library.
 */
final class SessionMemory implements AutoCloseable {
  private static final long BYTES_PER_THREAD = 256 << 10;
  private static final long BYTES_PER_NODE = 4 << 10;

  /** A tree ensemble is lists of numbers, of which ONNX Runtime makes several copies. */
  private static final long BYTES_PER_ATTRIBUTE_VALUE = 48;

  /** Claims are whole steps, so that slow growth does not make one for each batch. */
  private static final long STEP_BYTES = 256 << 10;

  /** Measuring takes as long as a small model's row, and little can be touched in this time. */
  private static final long MEASURE_EVERY_NANOS = 1_000_000;

  /** Only its text tells this failure from any other: it has no code of its own. */
  static final Pattern ARENA_IS_FULL =
      Pattern.compile("Available memory of \\d+ is smaller than requested bytes of (\\d{1,18})");

  private final EvictingMemoryBudget host;
  private final String purpose;
  private final long estimateBytes;

  /** Loading copies weights into the arena, before it can be measured. */
  private final long leastArenaBytes;

  private final List<MemoryBudget.Claim> claims = new ArrayList<>();
  private long claimedBytes;
  private long inputBytes;
  private SessionArena.Usage usage = new SessionArena.Usage(0, 0);
  private long measuredNanos = System.nanoTime() - MEASURE_EVERY_NANOS;

  SessionMemory(EvictingMemoryBudget host, Path file, OnnxModel model, int threads) {
    this.host = host;
    purpose = "ONNX Runtime, for the model " + file.getFileName() + ",";
    long attributeValues =
        model.graph().nodes().stream()
            .flatMap(node -> node.attributes().values().stream())
            .mapToLong(attribute -> attribute.values().size())
            .sum();
    estimateBytes =
        threads * BYTES_PER_THREAD
            + model.nodeCount() * BYTES_PER_NODE
            + attributeValues * BYTES_PER_ATTRIBUTE_VALUE
            + model.bytes();
    leastArenaBytes = model.bytes() / 2;
    cover();
  }

  /** Empty if the budget may be overdrawn. */
  OptionalLong arenaLimit() {
    MemoryBudget budget = host.budget();
    return budget.isStrict()
        ? OptionalLong.of(Math.max(1, budget.limitBytes() - estimateBytes))
        : OptionalLong.empty();
  }

  /** To be matched by {@link #removeInputs}, also if it throws. */
  synchronized void addInputs(long bytes) {
    inputBytes += bytes;
    cover();
  }

  synchronized void removeInputs(long bytes) {
    inputBytes -= bytes;
  }

  synchronized void measure(SessionArena arena) {
    long now = System.nanoTime();
    if (now - measuredNanos >= MEASURE_EVERY_NANOS) {
      measuredNanos = now;
      usage = arena.usage();
      cover();
    }
  }

  /** Batches that keep growing leave blocks behind that are too small for the next. */
  synchronized boolean isFragmented() {
    return usage.heldBytes() > 2 * usage.peakBytesInUse();
  }

  /** Throws if it was the arena's limit that made ONNX Runtime fail. */
  void blameTheBudgetFor(OrtException failure) {
    Matcher full = ARENA_IS_FULL.matcher(String.valueOf(failure.getMessage()));
    if (host.budget().isStrict() && full.find()) {
      throw host.budget().exceeded(Long.parseLong(full.group(1)), purpose);
    }
  }

  private void cover() {
    long lacking =
        estimateBytes + Math.max(leastArenaBytes, usage.heldBytes()) + inputBytes - claimedBytes;
    if (lacking > 0) {
      long bytes = (lacking + STEP_BYTES - 1) / STEP_BYTES * STEP_BYTES;
      host.makeRoom(bytes);
      claims.add(host.budget().claim(MemoryBudget.Use.ONNX_RUNTIME, bytes, purpose));
      claimedBytes += bytes;
    }
  }

  @Override
  public synchronized void close() {
    claims.forEach(MemoryBudget.Claim::close);
  }
}
