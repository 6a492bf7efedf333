package dev.slipstream.common.metrics;

/** What {@link ExecutorEventBuffer#fellBack} is told has happened. The UI shows these words. */
public final class FallbackKinds {
  public static final String STOCK_SHUFFLE = "Spark's own shuffle ran";
  public static final String OTHER_SHUFFLE = "Another shuffle stayed in charge";
  public static final String SMALL_ARENA = "An executor had less arena than it might";
  public static final String WRITTEN_TO_FILES = "Map output went to files";
  public static final String PEER_BY_TCP = "A peer was read by TCP";
  public static final String LEFT_ARENA = "A read left an arena for files or the owner";
  public static final String LEFT_FILES = "A read left this host's files for the owner";
  public static final String LEFT_RENDEZVOUS = "A read left RDMA messages for TCP";
  public static final String LEFT_MERGED = "A read left merged blocks for the original ones";
  public static final String FETCHED_AGAIN = "A damaged block was fetched again";
  public static final String FETCH_ONLY = "A partition was read by Spark's fetch alone";
  public static final String MODEL_ON_CPU = "A task ran a model on the CPU";
  public static final String OTHER_VERSION = "An executor had another version of Slipstream";

  private FallbackKinds() {}
}
