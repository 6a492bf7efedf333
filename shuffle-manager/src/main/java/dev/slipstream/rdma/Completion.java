package dev.slipstream.rdma;

import java.io.IOException;

/** The end of a request. The object is reused: it is valid only during its handler's call. */
public interface Completion {
  /** The tag of a {@link Kind#REMOTE_WRITE} that used up no receive. */
  long NO_TAG = Long.MIN_VALUE;

  /** What completed. */
  enum Kind {
    READ,
    WRITE,
    SEND,
    RECEIVE,
    /** Of {@link ProviderExtension#FETCH_AND_ADD}. */
    FETCH_AND_ADD,
    /** Of {@link ProviderExtension#COMPARE_AND_SWAP}. */
    COMPARE_AND_SWAP,
    /** Of {@link ProviderExtension#WRITE_WITH_IMMEDIATE}, on the side that wrote. */
    WRITE_WITH_IMMEDIATE,
    /** Of {@link ProviderExtension#WRITE_WITH_IMMEDIATE}, on the side that was written to. */
    REMOTE_WRITE
  }

  /** How it ended. Providers differ in how exactly they name a failure. */
  enum Status {
    SUCCESS,
    /** The peer refused the key, the range or the operation. */
    REFUSED,
    /** A message did not fit its receive. */
    TOO_LONG,
    /** The peer does not answer. */
    UNREACHABLE,
    /** The endpoint failed for another reason than this request. */
    FLUSHED,
    FAILED
  }

  /** See {@link RdmaEndpoint} for what a handler may do. */
  @FunctionalInterface
  interface Handler {
    void handle(Completion completion) throws IOException;
  }

  Kind kind();

  /** As given to {@link WorkRequest#tag}. */
  long tag();

  Status status();

  /** The bytes that a receive got, or that another request moved; zero after a failure. */
  int length();

  boolean hasImmediate();

  int immediate();

  /** What the peer's word held before an atomic operation. */
  long previousValue();
}
