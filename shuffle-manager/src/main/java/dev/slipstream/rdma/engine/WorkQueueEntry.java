package dev.slipstream.rdma.engine;

import dev.slipstream.rdma.Completion;

/** One place in a queue: what Java knows of a request, and then its completion. */
final class WorkQueueEntry implements Completion {
  Kind kind = Kind.READ;
  Status status = Status.SUCCESS;
  long tag;
  int length;
  boolean hasImmediate;
  int immediate;

  /** For an atomic, where its result lands, and once it has, the result. */
  long value;

  boolean signalled;
  boolean inBatch;
  boolean fenced;
  boolean done;

  void reset(Kind newKind, long newTag, int newLength) {
    kind = newKind;
    tag = newTag;
    length = newLength;
    status = Status.SUCCESS;
    hasImmediate = false;
    immediate = 0;
    value = 0;
    signalled = false;
    inBatch = false;
    fenced = false;
    done = false;
  }

  void copyFrom(WorkQueueEntry other) {
    reset(other.kind, other.tag, other.length);
    status = other.status;
    if (status == Status.SUCCESS) {
      hasImmediate = other.hasImmediate;
      immediate = other.immediate;
      value = other.value;
    } else {
      length = 0;
    }
  }

  boolean isAtomic() {
    return kind == Kind.FETCH_AND_ADD || kind == Kind.COMPARE_AND_SWAP;
  }

  @Override
  public Kind kind() {
    return kind;
  }

  @Override
  public long tag() {
    return tag;
  }

  @Override
  public Status status() {
    return status;
  }

  @Override
  public int length() {
    return length;
  }

  @Override
  public boolean hasImmediate() {
    return hasImmediate;
  }

  @Override
  public int immediate() {
    return immediate;
  }

  @Override
  public long previousValue() {
    return value;
  }
}
