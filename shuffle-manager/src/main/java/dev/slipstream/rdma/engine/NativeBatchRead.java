package dev.slipstream.rdma.engine;

import dev.slipstream.rdma.BatchRead;
import dev.slipstream.rdma.Completion;
import dev.slipstream.rdma.RdmaEndpoint;
import dev.slipstream.rdma.RdmaException;
import dev.slipstream.rdma.ReadBatch;
import java.time.Duration;
import java.util.Collections;
import java.util.List;

/** Feeds a batch to an endpoint's send queue, and keeps its deadline. */
final class NativeBatchRead implements BatchRead {
  private static final Duration LONGEST_POLL = Duration.ofMillis(100);

  private final EndpointWaiter waiter;
  private final EndpointQueues queues;
  private final ReadBatch batch;
  private final Duration timeout;

  private int nextRead;
  private int postedOfRead;
  private long postedBytes;
  private long ticket;
  private long checkedNanos = System.nanoTime();
  private long unansweredNanos;

  NativeBatchRead(EndpointWaiter waiter, ReadBatch batch, Duration timeout) throws RdmaException {
    this.waiter = waiter;
    this.batch = batch;
    this.timeout = timeout;
    queues = waiter.queues();
    postMore();
  }

  private void postMore() throws RdmaException {
    WorkQueue sends = queues.sends;
    int mostBytes = waiter.device().attributes().limits().transferBytes();
    synchronized (queues.lock) {
      queues.require(RdmaEndpoint.State.CONNECTED, "post");
      NativeRegion region = NativeRegion.usable(batch.target().whole(), waiter.device(), true);
      while (postedBytes < batch.bytes() && sends.room() > 0) {
        ReadBatch.Read read = batch.reads().get(nextRead);
        int length = Math.min(read.length() - postedOfRead, mostBytes);
        if (length > 0) {
          long from = read.remoteAddress() + postedOfRead;
          sends.add(Completion.Kind.READ, 0, from, read.remoteKey(), length).inBatch = true;
          sends.addPiece(region, batch.target().address() + postedBytes, length);
          postedBytes += length;
          sends.seal(postedBytes == batch.bytes(), read.fenced());
          ticket = sends.posted();
          unansweredNanos = 0;
        }
        postedOfRead += length;
        if (postedOfRead == read.length()) {
          nextRead++;
          postedOfRead = 0;
        }
      }
      queues.issueOrThrow(false);
    }
  }

  @Override
  public boolean poll(Duration patience) throws RdmaException {
    // Half the depth at a time, so that the next group goes out while this one is under way.
    while (postedBytes < batch.bytes()
        && waiter.tryAwait(EndpointWaiter.Goal.ROOM, queues.sends.half(), patience)) {
      postMore();
    }
    if (postedBytes == batch.bytes()
        && waiter.tryAwait(EndpointWaiter.Goal.TICKET, ticket, patience)) {
      return true;
    }

    long nowNanos = System.nanoTime();
    unansweredNanos += Math.min(nowNanos - checkedNanos, EndpointWaiter.MAX_COUNTED_NANOS);
    checkedNanos = nowNanos;
    if (Duration.ofNanos(unansweredNanos).compareTo(timeout) > 0) {
      throw waiter.timeOut(EndpointWaiter.Goal.TICKET, timeout);
    }
    return false;
  }

  @Override
  public void await() throws RdmaException {
    Duration patience = Collections.min(List.of(timeout, LONGEST_POLL));
    while (!poll(patience)) {
      // The poll throws when the time is up.
    }
  }
}
