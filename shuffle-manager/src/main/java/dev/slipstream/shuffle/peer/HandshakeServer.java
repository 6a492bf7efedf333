package dev.slipstream.shuffle.peer;

import dev.slipstream.shuffle.store.arena.ArenaLayout;
import dev.slipstream.shuffle.transport.arena.ArenaDescriptor;
import dev.slipstream.shuffle.transport.rdma.RdmaService;
import dev.slipstream.shuffle.transport.rendezvous.LocalBlockProvider;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.security.MessageDigest;
import java.util.function.Supplier;
import org.apache.spark.network.buffer.ManagedBuffer;
import org.apache.spark.network.buffer.NioManagedBuffer;
import org.apache.spark.network.client.StreamCallbackWithID;
import org.apache.spark.storage.BlockId;
import org.apache.spark.storage.ShuffleBlockId;
import org.apache.spark.storage.ShuffleDataBlockId;
import org.jspecify.annotations.Nullable;

/**
 * The owner's side of a handshake. It speaks through Spark's block transfer service, with block ids
 * of a shuffle that cannot exist:
 *
 * <ul>
 *   <li>a fetch of {@link #descriptorId} returns the descriptor;
 *   <li>an upload to {@link #helloId} brings the token and the offer of a reader's endpoint;
 *   <li>a fetch of {@link #answerId} returns the answer of the endpoint for that reader, once that
 *       is made, and keeps its connection alive.
 * </ul>
 */
public record HandshakeServer(
    Supplier<ExecutorDescriptor> descriptor,
    @Nullable RdmaService rdma,
    LocalBlockProvider blocks) {
  private static final int CONTROL_SHUFFLE = Integer.MAX_VALUE;
  private static final int MAX_HELLO_BYTES = 1024;

  static ShuffleBlockId descriptorId() {
    return new ShuffleBlockId(CONTROL_SHUFFLE, 0, 0);
  }

  static ShuffleDataBlockId helloId(long nonce) {
    return new ShuffleDataBlockId(CONTROL_SHUFFLE, nonce, 0);
  }

  static ShuffleBlockId answerId(long nonce) {
    return new ShuffleBlockId(CONTROL_SHUFFLE, nonce, 1);
  }

  static byte[] hello(ArenaDescriptor offer, String readerId, byte[] address) throws IOException {
    ByteArrayOutputStream bytes = new ByteArrayOutputStream();
    DataOutputStream out = new DataOutputStream(bytes);
    out.write(offer.tokenBytes());
    out.writeUTF(readerId);
    out.write(address);
    return bytes.toByteArray();
  }

  /** Returns null if the block is no part of a handshake. */
  public @Nullable ManagedBuffer answer(BlockId block) throws IOException {
    if (!(block instanceof ShuffleBlockId request) || request.shuffleId() != CONTROL_SHUFFLE) {
      return null;
    }
    byte[] answer =
        request.equals(descriptorId())
            ? descriptor.get().encode()
            : requireRdma().answerFor(request.mapId());
    return new NioManagedBuffer(ByteBuffer.wrap(answer));
  }

  /** Returns null if the block is no part of a handshake. */
  public @Nullable StreamCallbackWithID receive(BlockId block) {
    return block instanceof ShuffleDataBlockId upload && upload.shuffleId() == CONTROL_SHUFFLE
        ? new HelloReceiver(upload)
        : null;
  }

  private RdmaService requireRdma() throws IOException {
    if (rdma == null) {
      throw new IOException("executor " + descriptor.get().executorId() + " has no RDMA device");
    }
    return rdma;
  }

  private final class HelloReceiver implements StreamCallbackWithID {
    private final ShuffleDataBlockId block;
    private final ByteBuffer hello = ByteBuffer.allocate(MAX_HELLO_BYTES);

    HelloReceiver(ShuffleDataBlockId block) {
      this.block = block;
    }

    @Override
    public String getID() {
      return block.name();
    }

    @Override
    public void onData(String streamId, ByteBuffer data) throws IOException {
      if (data.remaining() > hello.remaining()) {
        throw new IOException("a hello has at most " + MAX_HELLO_BYTES + " bytes");
      }
      hello.put(data);
    }

    @Override
    public void onComplete(String streamId) throws IOException {
      DataInputStream in =
          new DataInputStream(new ByteArrayInputStream(hello.array(), 0, hello.position()));
      ArenaDescriptor offer = descriptor.get().arena();
      if (offer == null
          || !MessageDigest.isEqual(in.readNBytes(ArenaLayout.TOKEN_BYTES), offer.tokenBytes())) {
        throw new IOException("the hello does not have this executor's token");
      }
      requireRdma()
          .accept(in.readUTF(), block.mapId(), in.readAllBytes(), blocks, offer.tokenBytes());
    }

    @Override
    public void onFailure(String streamId, Throwable cause) {
      // Nothing was made for the reader, and Spark tells it the cause.
    }
  }
}
