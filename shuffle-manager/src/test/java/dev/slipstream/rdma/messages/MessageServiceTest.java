package dev.slipstream.rdma.messages;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.slipstream.rdma.BufferPool;
import dev.slipstream.rdma.ConnectionMode;
import dev.slipstream.rdma.EndpointOptions;
import dev.slipstream.rdma.MemoryRegion;
import dev.slipstream.rdma.RdmaDevice;
import dev.slipstream.rdma.RdmaEndpoint;
import dev.slipstream.rdma.RdmaException;
import dev.slipstream.rdma.RemoteRegion;
import dev.slipstream.rdma.WorkRequest;
import java.io.IOException;
import java.io.InterruptedIOException;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.Random;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

/** Two messengers in one process. Subclasses run the same on other kinds of device. */
class MessageServiceTest {
  private static final int LARGEST = 40_000;
  private static final int CHUNKS = 100;

  /** A frame holds 119 bytes, or the list of 4 chunks. */
  private static MessageLimits limits(Duration timeout) {
    return new MessageLimits(128, 4, 1024, LARGEST, timeout);
  }

  private final Deque<AutoCloseable> opened = new ArrayDeque<>();

  RdmaDevice openDevice() throws IOException {
    return LoopbackEndpoints.overTcp(ConnectionMode.MANAGED);
  }

  @AfterEach
  void close() throws Exception {
    while (!opened.isEmpty()) {
      opened.pop().close();
    }
  }

  private final class Side implements MessageChannel.Listener {
    final BlockingQueue<ByteBuffer> inbox = new LinkedBlockingQueue<>();
    final CompletableFuture<IOException> closeCause = new CompletableFuture<>();
    final CountDownLatch attentive;
    final RdmaDevice device = openDevice();
    final MessageService messageService;
    final RdmaEndpoint endpoint;
    MessageChannel channel;

    Side(Duration timeout, int pauses) throws IOException {
      attentive = new CountDownLatch(pauses);
      opened.push(device);
      messageService = new MessageService(this::pool, limits(timeout), CHUNKS, 2);
      opened.push(messageService);
      endpoint = device.createEndpoint(EndpointOptions.depths(4, limits(timeout).receiveDepth()));
    }

    BufferPool pool(int count, int bytes, MemoryRegion.Access access) throws IOException {
      BufferPool pool = new BufferPool(device, count, bytes, access);
      opened.addLast(pool);
      return pool;
    }

    Side listening() throws IOException {
      channel = messageService.open(endpoint, this);
      return this;
    }

    Side calling(Side other) throws IOException {
      endpoint.connect(other.endpoint.accept(endpoint.offer()), LoopbackEndpoints.PATIENCE);
      other.endpoint.awaitConnected(LoopbackEndpoints.PATIENCE);
      return this;
    }

    ByteBuffer next() throws InterruptedException {
      return inbox.poll(LoopbackEndpoints.PATIENCE.toSeconds(), TimeUnit.SECONDS);
    }

    String awaitClose() throws Exception {
      return closeCause.get(LoopbackEndpoints.PATIENCE.toSeconds(), TimeUnit.SECONDS).getMessage();
    }

    @Override
    public void onMessage(MessageChannel from, ByteBuffer message) throws IOException {
      inbox.add(message);
      try {
        attentive.await();
      } catch (InterruptedException e) {
        throw new InterruptedIOException();
      }
    }

    @Override
    public void onClose(IOException cause) {
      closeCause.complete(cause);
    }
  }

  private Side patient() throws IOException {
    return new Side(LoopbackEndpoints.PATIENCE, 0).listening();
  }

  private static ByteBuffer message(int bytes) {
    byte[] message = new byte[bytes];
    new Random(bytes).nextBytes(message);
    return ByteBuffer.wrap(message);
  }

  @Test
  void eachSizeTakesItsWayAndIsCounted() throws Exception {
    Side receiver = patient();
    Side sender = patient().calling(receiver);
    for (int bytes : new int[] {0, 119, 120, 4096, 4097, LARGEST}) {
      sender.channel.send(message(bytes));
      assertThat(receiver.next()).isEqualTo(message(bytes));
    }
    assertThat(sender.messageService.totals()).isEqualTo(new MessageService.Totals(2, 4, 0, 0));
    int reads = 1 + 4 + (1 + 5) + (1 + 40);
    assertThat(receiver.messageService.totals())
        .isEqualTo(new MessageService.Totals(0, 0, reads, 5));
    LoopbackEndpoints.eventually(() -> sender.messageService.freeChunks() == CHUNKS);

    assertThatThrownBy(() -> sender.channel.send(message(LARGEST + 1)))
        .hasMessageContaining("at most 40000 bytes");
    assertThat(sender.channel.isOpen()).isTrue();
  }

  @Test
  void bothSidesSendFarMoreThanTheWindowAndThePoolHold() throws Exception {
    Side left = patient();
    Side right = patient().calling(left);
    int[] sizes = new Random(1).ints(150, 0, LARGEST).map(n -> n % 3 == 0 ? n : n % 200).toArray();
    List<Callable<Void>> senders = new ArrayList<>();
    for (Side side : List.of(left, right)) {
      senders.add(
          () -> {
            for (int bytes : sizes) {
              side.channel.send(message(bytes));
            }
            return null;
          });
    }
    ExecutorService threads = Executors.newCachedThreadPool();
    opened.push(threads::shutdown);
    for (Future<Void> sent : threads.invokeAll(senders)) {
      sent.get();
    }
    for (int bytes : sizes) {
      assertThat(left.next()).isEqualTo(message(bytes));
      assertThat(right.next()).isEqualTo(message(bytes));
    }
  }

  @Test
  void aStalledReceiversBuffersComeBackAfterTheTimeout() throws Exception {
    Side stalled = new Side(LoopbackEndpoints.PATIENCE, 1).listening();
    Side sender = new Side(Duration.ofSeconds(2), 0).listening().calling(stalled);
    sender.channel.send(message(1));
    sender.channel.send(message(LARGEST));
    assertThat(sender.messageService.freeChunks()).isEqualTo(CHUNKS - 41);

    assertThat(sender.awaitClose()).isEqualTo("the peer did not read a message in 2000 ms");
    assertThat(sender.messageService.freeChunks()).isEqualTo(CHUNKS);
    assertThat(sender.messageService.openChannels()).isZero();
    assertThatThrownBy(() -> sender.channel.send(message(1))).hasMessageContaining("did not read");
  }

  /** Sends frames that no channel would. */
  private void sendRaw(Side from, MessageFrame frame, int times) throws IOException {
    try (BufferPool.PooledBuffer buffer =
        from.pool(1, 128, MemoryRegion.Access.LOCAL_WRITE).tryLease()) {
      frame.writeTo(buffer.bytes());
      WorkRequest send = new WorkRequest().send().local(buffer, 0, buffer.bytes().position());
      for (int sent = 0; sent < times; sent++) {
        from.endpoint.await(from.endpoint.post(send), LoopbackEndpoints.PATIENCE);
      }
    } catch (RdmaException e) {
      // The receiver may hang up before our send is known to be complete.
      assertThat(from.endpoint.isOpen()).isFalse();
    }
  }

  @Test
  void aChunkThatWasReusedIsNotDelivered() throws Exception {
    Side receiver = patient();
    Side sender = patient().calling(receiver);
    try (BufferPool.PooledBuffer reused =
        sender.pool(1, 500, MemoryRegion.Access.REMOTE_READ).tryLease()) {
      reused.bytes().put(message(500)).put(499, (byte) ~message(500).get(499));
      RemoteRegion at = reused.remote();
      RendezvousChunk chunk =
          new RendezvousChunk(
              at.address(), at.key(), 500, RendezvousChunk.checksumOf(message(500)));
      sendRaw(
          sender,
          new MessageFrame(
              MessageFrame.FrameKind.CHUNKS, 0, RendezvousChunk.encode(List.of(chunk))),
          1);
      assertThat(receiver.awaitClose()).contains("fails its checksum");
    }
    assertThat(receiver.inbox).isEmpty();
  }

  @Test
  void aPeerThatBreaksTheRulesIsCutOff() throws Exception {
    Side stalled = new Side(LoopbackEndpoints.PATIENCE, 1).listening();
    sendRaw(
        patient().calling(stalled),
        new MessageFrame(MessageFrame.FrameKind.EAGER, 0, message(1)),
        5);
    assertThat(stalled.awaitClose()).contains("overran the window of 4");

    Side other = patient();
    sendRaw(
        patient().calling(other),
        new MessageFrame(MessageFrame.FrameKind.ACKNOWLEDGEMENT, 1, message(0)),
        1);
    assertThat(other.awaitClose()).contains("out of turn");
  }
}
