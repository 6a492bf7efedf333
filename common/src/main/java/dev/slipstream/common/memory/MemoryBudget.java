package dev.slipstream.common.memory;

import java.util.EnumMap;
import java.util.Map;
import java.util.function.BiConsumer;
import java.util.function.LongFunction;
import java.util.function.LongSupplier;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The one account of all the memory that Slipstream holds outside an executor's heap. It counts,
 * and owns nothing. It needs no Spark, and any thread may use it.
 */
public final class MemoryBudget {
  private static final Logger LOG = LoggerFactory.getLogger(MemoryBudget.class);

  /** What the memory is for. */
  public enum Use {
    ARENA("arena"),
    RDMA("rdma"),
    PINNED("pinned"),
    ONNX_RUNTIME("onnxRuntime");

    private final String label;

    Use(String label) {
      this.label = label;
    }
  }

  /** What {@link #claim} throws past a limit that the user set. */
  public static final class ExceededException extends IllegalStateException {
    private static final long serialVersionUID = 1;

    private ExceededException(String message) {
      super(message);
    }
  }

  private final long limitBytes;
  private final boolean strict;
  private final LongFunction<String> remedy;
  private final Map<Use, Long> usedBytes = new EnumMap<>(Use.class);
  private boolean warned;

  /**
   * Makes an empty account.
   *
   * @param strict whether the user set the limit, and so would rather have an error than pass it
   * @param remedy says what the limit comes from, and how to get one of so many bytes
   */
  public MemoryBudget(long limitBytes, boolean strict, LongFunction<String> remedy) {
    this.limitBytes = limitBytes;
    this.strict = strict;
    this.remedy = remedy;
  }

  public static MemoryBudget unlimited() {
    return new MemoryBudget(Long.MAX_VALUE, false, bytes -> "");
  }

  /** For memory that only makes a job faster. Returns null if it does not fit. */
  public synchronized @Nullable Claim tryClaim(Use use, long bytes) {
    return bytes <= freeBytes() ? new Claim(use, bytes) : null;
  }

  /**
   * For memory without which a query cannot run. Past a limit that is only our estimate it is
   * granted, with one warning, and nothing optional is until the account is in order again.
   *
   * @param purpose completes "... needs 5 MiB"
   */
  public synchronized Claim claim(Use use, long bytes, String purpose) {
    if (bytes > freeBytes()) {
      if (strict) {
        throw exceeded(bytes, purpose);
      }
      if (!warned) {
        warned = true;
        LOG.warn("Going over the memory budget: {}", describeShortfall(bytes, purpose));
      }
    }
    return new Claim(use, bytes);
  }

  /** For an allocator that has refused so many bytes by itself, to keep within the limit. */
  public ExceededException exceeded(long bytes, String purpose) {
    return new ExceededException(describeShortfall(bytes, purpose));
  }

  /** Says, with the numbers and what to do, that so many bytes do not fit. */
  public synchronized String describeShortfall(long bytes, String purpose) {
    String uses =
        Stream.of(Use.values())
            .map(use -> use.label + " " + mebibytes(usedBytes(use)))
            .collect(Collectors.joining(", "));
    return "%s needs %d MiB, and of the budget of %d MiB, %d are in use (%s): %s"
        .formatted(
            purpose,
            mebibytes(bytes),
            limitBytes >> 20,
            mebibytes(usedBytes()),
            uses,
            remedy(usedBytes() + bytes));
  }

  /** Says what the limit comes from, and how to get one of so many bytes. */
  public String remedy(long wantedBytes) {
    return remedy.apply(wantedBytes);
  }

  private static long mebibytes(long bytes) {
    return -Math.floorDiv(-bytes, 1 << 20);
  }

  public long limitBytes() {
    return limitBytes;
  }

  public boolean isStrict() {
    return strict;
  }

  public synchronized long freeBytes() {
    return Math.max(0, limitBytes - usedBytes());
  }

  public synchronized long usedBytes(Use use) {
    return usedBytes.getOrDefault(use, 0L);
  }

  private long usedBytes() {
    return usedBytes.values().stream().mapToLong(Long::longValue).sum();
  }

  /** Offers the limit, and what each use holds, as metrics. */
  public void publish(BiConsumer<String, LongSupplier> gauges) {
    gauges.accept("memory.budgetBytes", this::limitBytes);
    for (Use use : Use.values()) {
      gauges.accept("memory." + use.label + "Bytes", () -> usedBytes(use));
    }
  }

  /** Bytes that count against the budget until this is closed. Closing twice does no harm. */
  public final class Claim implements AutoCloseable {
    private final Use use;
    private long bytes;

    private Claim(Use use, long bytes) {
      if (bytes < 0) {
        throw new IllegalArgumentException("cannot claim " + bytes + " bytes");
      }
      this.use = use;
      this.bytes = bytes;
      usedBytes.merge(use, bytes, Long::sum);
    }

    @Override
    public void close() {
      synchronized (MemoryBudget.this) {
        usedBytes.merge(use, -bytes, Long::sum);
        bytes = 0;
      }
    }
  }
}
