package dev.slipstream.rdma.messages;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.slipstream.rdma.RdmaException;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Random;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

class MessageFrameTest {
  private static final MessageLimits LIMITS =
      new MessageLimits(128, 4, 256, 1000, LoopbackEndpoints.PATIENCE);

  private static List<RendezvousChunk> decode(int... lengths) throws RdmaException {
    return RendezvousChunk.decode(
        RendezvousChunk.encode(
            IntStream.of(lengths)
                .mapToObj(length -> new RendezvousChunk(1, 2, length, 3))
                .toList()),
        LIMITS);
  }

  @Test
  void chunksAreHeldToTheLimitsEachAndTogether() throws IOException {
    assertThat(decode(256, 256, 256, 232)).hasSize(4);
    for (int[] lengths :
        new int[][] {{}, {0}, {-1}, {257}, {256, 256, 256, 233}, {1, 1, 1, 1, 1}}) {
      assertThatThrownBy(() -> decode(lengths)).isInstanceOf(RdmaException.class);
    }
  }

  @Test
  void limitsThatCannotCarryTheirLargestMessageAreRefused() {
    assertThatThrownBy(() -> new MessageLimits(128, 4, 256, 2561, LoopbackEndpoints.PATIENCE))
        .hasMessageContaining("cannot carry messages of 2561");
  }

  @Test
  void damageIsAnExceptionOrAFrameWithinTheLimits() {
    Random random = new Random(1);
    ByteBuffer whole = ByteBuffer.allocate(MessageFrame.HEADER_BYTES + 4 * RendezvousChunk.BYTES);
    new MessageFrame(
            MessageFrame.FrameKind.CHUNKS,
            7,
            RendezvousChunk.encode(Collections.nCopies(4, new RendezvousChunk(1, 2, 250, 3))))
        .writeTo(whole);
    int refused = 0;
    for (int round = 0; round < 50_000; round++) {
      byte[] bytes =
          Arrays.copyOf(whole.array(), round % 2 == 0 ? whole.limit() : 1 + random.nextInt(150));
      bytes[random.nextInt(bytes.length)] = (byte) random.nextInt();
      try {
        List<RendezvousChunk> chunks =
            RendezvousChunk.decode(MessageFrame.decode(bytes).payload(), LIMITS);
        assertThat(chunks.stream().mapToLong(RendezvousChunk::length).sum()).isBetween(1L, 1000L);
      } catch (RdmaException e) {
        refused++;
      }
    }
    assertThat(refused).isBetween(10_000, 40_000);
  }
}
