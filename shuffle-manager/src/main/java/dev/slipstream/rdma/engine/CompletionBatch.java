package dev.slipstream.rdma.engine;

import dev.slipstream.rdma.Completion;
import java.nio.ByteBuffer;

/** Where one native poll leaves its completions: {@code struct completion_batch}. */
public final class CompletionBatch {
  /** The size of C's descriptions of a failure. */
  public static final int CAUSE_BYTES = 128;

  static final int CAPACITY = 32;

  // Within a completion, which starts with its id.
  private static final int STATUS = 8;
  private static final int FLAGS = 12;
  private static final int IMMEDIATE = 16;
  private static final int LENGTH = 20;
  private static final int COMPLETION_BYTES = 24;
  private static final int BYTES = CAUSE_BYTES + CAPACITY * COMPLETION_BYTES;

  private final ByteBuffer bytes = WorkRequestLayout.allocate(BYTES);
  private final long address = WorkRequestLayout.addressOf(bytes);

  public long address() {
    return address;
  }

  /**
   * The {@link EndpointQueues#id} that a completion is for, or zero if the provider does not say.
   */
  public int endpoint(int index) {
    return (int) (id(index) >>> Integer.SIZE);
  }

  long id(int index) {
    return bytes.getLong(start(index));
  }

  Completion.Status status(int index) {
    return WorkRequestLayout.status(bytes.getInt(start(index) + STATUS));
  }

  int flags(int index) {
    return bytes.getInt(start(index) + FLAGS);
  }

  int immediate(int index) {
    return bytes.getInt(start(index) + IMMEDIATE);
  }

  int length(int index) {
    return bytes.getInt(start(index) + LENGTH);
  }

  String cause() {
    byte[] text = new byte[CAUSE_BYTES];
    bytes.get(0, text);
    return WorkRequestLayout.text(text, 0, CAUSE_BYTES);
  }

  private static int start(int index) {
    return CAUSE_BYTES + index * COMPLETION_BYTES;
  }
}
