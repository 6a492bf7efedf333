package dev.slipstream.rdma;

import java.util.Objects;

/**
 * What to post: a reusable form, for one thread at a time. {@link #read}, {@link #write}, {@link
 * #send} and {@link #receive} each start afresh:
 *
 * <pre>
 *   endpoint.post(request.read(remote, 0).local(buffer, 0, 4096).tag(7));
 * </pre>
 */
public final class WorkRequest {
  /** No device's list is longer. */
  public static final int MAX_PIECES = 16;

  private static final byte[] NO_BYTES = new byte[0];
  private static final RemoteRegion NOWHERE = new RemoteRegion(0, 0, 0);

  private final MemoryRegion[] regions = new MemoryRegion[MAX_PIECES];
  private final long[] addresses = new long[MAX_PIECES];
  private final int[] lengths = new int[MAX_PIECES];
  private Completion.Kind kind = Completion.Kind.SEND;
  private RemoteRegion remote = NOWHERE;
  private long remoteOffset;
  private int pieces;
  private long length;
  private byte[] inline = NO_BYTES;
  private long tag;
  private boolean hasImmediate;
  private int immediate;
  private boolean signalled = true;
  private boolean fenced;

  public WorkRequest read(RemoteRegion source, long offset) {
    return start(Completion.Kind.READ, source, offset);
  }

  public WorkRequest write(RemoteRegion target, long offset) {
    return start(Completion.Kind.WRITE, target, offset);
  }

  public WorkRequest send() {
    return start(Completion.Kind.SEND, NOWHERE, 0);
  }

  /** A send whose receiver's completion carries the value. */
  public WorkRequest send(int immediateValue) {
    send();
    hasImmediate = true;
    immediate = immediateValue;
    return this;
  }

  public WorkRequest receive() {
    return start(Completion.Kind.RECEIVE, NOWHERE, 0);
  }

  private WorkRequest start(Completion.Kind newKind, RemoteRegion newRemote, long offset) {
    kind = newKind;
    remote = newRemote;
    remoteOffset = offset;
    pieces = 0;
    length = 0;
    inline = NO_BYTES;
    tag = 0;
    hasImmediate = false;
    immediate = 0;
    signalled = true;
    fenced = false;
    return this;
  }

  /** Adds a piece of our memory to the scatter-gather list. */
  public WorkRequest local(MemoryRegion region, long offset, int bytes) {
    Objects.checkFromIndexSize(offset, bytes, region.length());
    if (pieces == MAX_PIECES || isInline()) {
      throw new IllegalArgumentException(
          "a request has inline data, or at most " + MAX_PIECES + " pieces");
    }
    // To some cards a length of zero means 2 GiB.
    if (bytes > 0) {
      regions[pieces] = region.whole();
      addresses[pieces] = region.address() + offset;
      lengths[pieces++] = bytes;
      length += bytes;
    }
    return this;
  }

  /** Sends or writes the first bytes of the array, which the post copies. */
  public WorkRequest inline(byte[] data, int bytes) {
    Objects.checkFromIndexSize(0, bytes, data.length);
    if (pieces > 0 || kind == Completion.Kind.READ || kind == Completion.Kind.RECEIVE) {
      throw new IllegalArgumentException("inline data is for a send or write with no pieces");
    }
    inline = data;
    length = bytes;
    return this;
  }

  /** Any value, which the completion gives back. */
  public WorkRequest tag(long value) {
    tag = value;
    return this;
  }

  /** No handler hears of it unless it fails. A receive is always signalled. */
  public WorkRequest unsignalled() {
    signalled = kind == Completion.Kind.RECEIVE;
    return this;
  }

  /** It starts only when all reads and atomics before it have completed. */
  public WorkRequest fenced() {
    fenced = kind != Completion.Kind.RECEIVE;
    return this;
  }

  public Completion.Kind kind() {
    return kind;
  }

  public RemoteRegion remote() {
    return remote;
  }

  public long remoteOffset() {
    return remoteOffset;
  }

  public int pieces() {
    return pieces;
  }

  /** The {@link MemoryRegion#whole} region in which a piece lies. */
  public MemoryRegion region(int piece) {
    return regions[piece];
  }

  public long address(int piece) {
    return addresses[piece];
  }

  public int length(int piece) {
    return lengths[piece];
  }

  /** Of all pieces, or of the inline data. */
  public long length() {
    return length;
  }

  public boolean isInline() {
    return pieces == 0 && length > 0;
  }

  public byte[] inlineData() {
    return inline;
  }

  public long tagValue() {
    return tag;
  }

  public boolean hasImmediate() {
    return hasImmediate;
  }

  public int immediate() {
    return immediate;
  }

  public boolean isSignalled() {
    return signalled;
  }

  public boolean isFenced() {
    return fenced;
  }
}
