package dev.slipstream.shuffle.peer;

import dev.slipstream.common.compat.SparkBlockTransfers;
import java.io.IOException;
import java.util.Objects;
import org.apache.spark.network.BlockTransferService;
import org.apache.spark.network.util.JavaUtils;
import org.apache.spark.storage.BlockId;
import org.apache.spark.storage.BlockManager;
import org.apache.spark.storage.BlockManagerId;

/**
 * Carries the few messages of a handshake to a peer's {@link HandshakeServer}, and waits for the
 * answer.
 */
public interface HandshakeChannel {
  byte[] fetch(BlockManagerId peer, BlockId block) throws IOException;

  void upload(BlockManagerId peer, BlockId block, byte[] bytes) throws IOException;

  /** With Spark's authentication, encryption, retries and timeouts. */
  static HandshakeChannel over(BlockManager blockManager) {
    BlockTransferService service = blockManager.blockTransferService();
    ExecutorAddressResolver addresses = new ExecutorAddressResolver(blockManager);
    return new HandshakeChannel() {
      @Override
      public byte[] fetch(BlockManagerId place, BlockId block) throws IOException {
        BlockManagerId peer = addresses.executorAt(place);
        try {
          return JavaUtils.bufferToArray(
              service
                  .fetchBlockSync(peer.host(), peer.port(), peer.executorId(), block.name(), null)
                  .nioByteBuffer());
        } catch (Exception e) {
          throw failure(e);
        }
      }

      @Override
      public void upload(BlockManagerId place, BlockId block, byte[] bytes) throws IOException {
        BlockManagerId peer = addresses.executorAt(place);
        try {
          SparkBlockTransfers.upload(service, peer, block, bytes);
        } catch (Exception e) {
          throw failure(e);
        }
      }

      /** Spark wraps the cause, in a checked exception that Scala does not declare. */
      private IOException failure(Exception e) {
        Throwable cause = Objects.requireNonNullElse(e.getCause(), e);
        return new IOException(cause.toString().lines().findFirst().orElse(""), e);
      }
    };
  }
}
