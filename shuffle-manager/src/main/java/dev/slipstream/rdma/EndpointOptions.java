package dev.slipstream.rdma;

/**
 * The size of an endpoint's two queues. A request takes a place from its post until its completion
 * has been handled, so completions cannot overrun.
 *
 * @param sendDepth for reads, writes, sends and extensions
 * @param pieces the longest scatter-gather list
 * @param inlineBytes the most data for {@link WorkRequest#inline}
 */
public record EndpointOptions(
    int sendDepth, int receiveDepth, int pieces, int inlineBytes, Waiting waiting) {

  /** Who looks for completions. */
  public enum Waiting {
    /** The device's thread, which an event wakes. An idle endpoint costs no CPU. */
    EVENT,
    /** Only threads that call the endpoint's {@code poll} or {@code await}. */
    POLLING
  }

  public EndpointOptions {
    if (sendDepth < 1 || receiveDepth < 0 || pieces < 1 || inlineBytes < 0) {
      throw new IllegalArgumentException(
          "an endpoint cannot have send depth %d, receive depth %d, %d pieces and %d inline bytes"
              .formatted(sendDepth, receiveDepth, pieces, inlineBytes));
    }
  }

  /** One piece for each request, no inline data, and waiting by event. */
  public static EndpointOptions depths(int sendDepth, int receiveDepth) {
    return new EndpointOptions(sendDepth, receiveDepth, 1, 0, Waiting.EVENT);
  }

  public EndpointOptions withPieces(int value) {
    return new EndpointOptions(sendDepth, receiveDepth, value, inlineBytes, waiting);
  }

  public EndpointOptions withInlineBytes(int value) {
    return new EndpointOptions(sendDepth, receiveDepth, pieces, value, waiting);
  }

  public EndpointOptions withWaiting(Waiting value) {
    return new EndpointOptions(sendDepth, receiveDepth, pieces, inlineBytes, value);
  }
}
