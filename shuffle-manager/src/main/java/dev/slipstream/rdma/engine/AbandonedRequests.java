package dev.slipstream.rdma.engine;

import java.util.List;

/**
 * The requests of a stopped endpoint that its provider cannot take back. Their memory is withheld
 * until the last has completed, or the provider has closed what it is on. That endpoint's lock
 * guards the count.
 */
public final class AbandonedRequests {
  /** Local memory that a request names. */
  record Span(NativeRegion region, long address, long length) {}

  private final List<Span> spans;
  private final Runnable stop;

  @SuppressWarnings({
    "UnusedVariable",
    "FieldCanBeLocal"
  }) // Inline data and operands lie in its rings.
  private final EndpointQueues queues;

  private int open;

  AbandonedRequests(EndpointQueues queues, List<Span> spans, Runnable stop) {
    this.queues = queues;
    this.spans = spans;
    this.stop = stop;
    open = queues.inDevice();
    spans.forEach(span -> span.region.abandoned.add(this));
  }

  public int count() {
    return open;
  }

  /** Notes a completion, and returns whether it was the last. */
  public boolean completeOne() {
    return --open == 0;
  }

  /** Call when the provider can no longer touch the memory. */
  public void release() {
    spans.forEach(span -> span.region.abandoned.remove(this));
  }

  boolean touches(long address, long length) {
    return spans.stream()
        .anyMatch(span -> span.address < address + length && address < span.address + span.length);
  }

  void stop() {
    stop.run();
  }
}
