package dev.slipstream.rdma.engine;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.slipstream.rdma.RdmaException;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.Random;
import org.junit.jupiter.api.Test;

class ConnectionMessageTest {
  private static final ByteBuffer BODY = ByteBuffer.wrap(new byte[] {1, 2, 3, 4});

  @Test
  void namesBothSidesOfAMismatch() {
    byte[] offer = ConnectionMessage.OFFER.wrap("verbs RoCE", BODY);
    assertThatThrownBy(() -> ConnectionMessage.OFFER.unwrap("fabric tcp MANAGED", offer, 4))
        .hasMessage(
            "expected \"fabric tcp MANAGED offer 1\" from the peer, not \"verbs RoCE offer 1\"");
  }

  @Test
  void givesTheWholeBodyOrAPrintableRefusal() throws RdmaException {
    byte[] good = ConnectionMessage.ANSWER.wrap("verbs RoCE", BODY);
    assertThat(ConnectionMessage.ANSWER.unwrap("verbs RoCE", good, 4)).isEqualTo(BODY.clear());
    Random random = new Random(1);
    for (int round = 0; round < 500; round++) {
      byte[] bad = Arrays.copyOf(good, random.nextInt(2 * good.length));
      if (bad.length == good.length || (bad.length > 0 && random.nextBoolean())) {
        int index = random.nextInt(Math.min(bad.length, good.length - 4));
        bad[index] = (byte) (bad[index] + 1 + random.nextInt(255));
      }
      assertThatThrownBy(() -> ConnectionMessage.ANSWER.unwrap("verbs RoCE", bad, 4))
          .isInstanceOf(RdmaException.class)
          .hasMessageMatching("[ -~]+");
    }
  }
}
