package dev.slipstream.shuffle.peer;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.catchThrowable;

import dev.slipstream.common.conf.TransportType;
import dev.slipstream.common.metrics.ExecutorEventBuffer;
import dev.slipstream.shuffle.store.MapOutputStore;
import dev.slipstream.shuffle.store.Outputs;
import dev.slipstream.shuffle.store.arena.ArenaLayout;
import dev.slipstream.shuffle.transport.arena.ArenaDescriptor;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;
import java.util.Random;
import org.apache.spark.network.client.StreamCallbackWithID;
import org.apache.spark.storage.BlockId;
import org.apache.spark.storage.BlockManagerId;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import scala.Option;

class HandshakeServerTest {
  private static final BlockManagerId READER = BlockManagerId.apply("1", "host", 1, Option.empty());
  private static final BlockManagerId OWNER = BlockManagerId.apply("2", "host", 2, Option.empty());

  @AutoClose private final MapOutputStore store = Outputs.newStore(4);
  private final ArenaDescriptor offer = ArenaDescriptor.of(store.arena(), null);

  private PeerAccess meet(String applicationId, String executorId) {
    return meet(applicationId, executorId, OWNER, false);
  }

  private PeerAccess meet(
      String applicationId, String executorId, BlockManagerId owner, boolean service) {
    HandshakeServer handshakeServer =
        new HandshakeServer(
            () -> new ExecutorDescriptor(applicationId, executorId, List.of("/dir"), true, offer),
            null,
            null);
    HandshakeChannel channel =
        new HandshakeChannel() {
          @Override
          public byte[] fetch(BlockManagerId peer, BlockId block) throws IOException {
            return handshakeServer.answer(block).nioByteBuffer().array();
          }

          @Override
          public void upload(BlockManagerId peer, BlockId block, byte[] bytes) {
            throw new AssertionError("shared memory needs no hello");
          }
        };
    return new TransportNegotiator(
            "app",
            channel,
            TransportType.SHM,
            new ShuffleFileAccess(true, service),
            null,
            Optional.empty(),
            new ExecutorEventBuffer())
        .connect(READER, owner, () -> {});
  }

  @Test
  void whoeverHasTakenAPortIsNotTheOwner() {
    PeerAccess owner = meet("app", "2");
    assertThat(owner.arena()).isNotNull();
    owner.close();
    assertThat(meet("app", "3")).isEqualTo(PeerAccess.UNKNOWN);
    assertThat(meet("other", "2")).isEqualTo(PeerAccess.UNKNOWN);
  }

  @Test
  void whatAShuffleServiceHasIsNotAskedAboutInVain() {
    BlockManagerId far = BlockManagerId.apply("2", "far", 2, Option.empty());
    assertThat(meet("app", "2", far, true))
        .isEqualTo(PeerAccess.unreached(List.of(), false, false));
  }

  @Test
  void aDamagedHelloIsAnIoExceptionAndNeedsTheToken() throws IOException {
    Random random = new Random(1);
    HandshakeServer handshakeServer =
        new HandshakeServer(
            () -> new ExecutorDescriptor("app", "2", List.of("/dir"), true, offer), null, null);
    byte[] whole = HandshakeServer.hello(offer, "1", new byte[30]);
    for (int round = 0; round < 3000; round++) {
      byte[] hello =
          Arrays.copyOf(whole, 1 + random.nextInt(round % 10 == 0 ? 1 << 16 : whole.length));
      int at = random.nextInt(Math.min(hello.length, whole.length));
      hello[at] ^= (byte) (1 + random.nextInt(255));
      StreamCallbackWithID receiver = handshakeServer.receive(HandshakeServer.helloId(round));
      Throwable refusal =
          catchThrowable(
              () -> {
                receiver.onData("", ByteBuffer.wrap(hello));
                receiver.onComplete("");
              });
      assertThat(refusal).isInstanceOf(IOException.class);
      if (at < ArenaLayout.TOKEN_BYTES) {
        assertThat(refusal).hasMessageMatching(".*(token|at most).*");
      }
    }
  }
}
