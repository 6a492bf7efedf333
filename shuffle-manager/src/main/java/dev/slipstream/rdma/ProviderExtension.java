package dev.slipstream.rdma;

/**
 * An operation that not every provider has. All of these write to a peer, so both devices need
 * {@link DeviceOptions#allowRemoteWrites}.
 *
 * @param name as in {@link DeviceAttributes#extensions}
 * @param type what {@link RdmaEndpoint#extension} returns
 */
public record ProviderExtension<T>(String name, Class<T> type) {
  public static final ProviderExtension<FetchAndAdd> FETCH_AND_ADD =
      new ProviderExtension<>("fetch-and-add", FetchAndAdd.class);
  public static final ProviderExtension<CompareAndSwap> COMPARE_AND_SWAP =
      new ProviderExtension<>("compare-and-swap", CompareAndSwap.class);
  public static final ProviderExtension<WriteWithImmediate> WRITE_WITH_IMMEDIATE =
      new ProviderExtension<>("write-with-immediate", WriteWithImmediate.class);

  /** Adds to an aligned 64-bit word. */
  @FunctionalInterface
  public interface FetchAndAdd {
    /**
     * Posts, as {@link RdmaEndpoint#post(Request)} does.
     *
     * @param read a read of that word, which gets its previous value
     */
    long post(WorkRequest read, long addend) throws RdmaException;
  }

  /** Replaces an aligned 64-bit word if it holds what is expected. */
  @FunctionalInterface
  public interface CompareAndSwap {
    /**
     * Posts, as {@link RdmaEndpoint#post(Request)} does.
     *
     * @param read a read of that word, which gets its previous value
     */
    long post(WorkRequest read, long expected, long replacement) throws RdmaException;
  }

  /**
   * A write that the peer hears of, once the data is there. The peer keeps a receive posted: some
   * providers use one up, and then report its tag, others report {@link Completion#NO_TAG}.
   */
  @FunctionalInterface
  public interface WriteWithImmediate {
    /** Posts, as {@link RdmaEndpoint#post(Request)} does. */
    long post(WorkRequest write, int immediate) throws RdmaException;
  }
}
