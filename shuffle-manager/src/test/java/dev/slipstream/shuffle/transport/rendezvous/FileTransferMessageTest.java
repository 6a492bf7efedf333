package dev.slipstream.shuffle.transport.rendezvous;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.slipstream.shuffle.format.BlockRange;
import dev.slipstream.shuffle.format.MapOutputId;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Random;
import org.junit.jupiter.api.Test;

class FileTransferMessageTest {
  private static FileTransferMessage.Request open(int ranges) {
    BlockRange range = new BlockRange(new MapOutputId(1, 1L << 40), 2, 5);
    return new FileTransferMessage.Request(
        7, ByteBuffer.allocate(16), 1L << 33, 5000, Collections.nCopies(ranges, range));
  }

  private final List<FileTransferMessage> samples =
      List.of(
          open(3),
          new FileTransferMessage.Slice(-1, true, ByteBuffer.allocate(30).position(9)),
          new FileTransferMessage.Refusal(1, "pas ici, désolé"));

  @Test
  void roundTrip() throws IOException {
    for (FileTransferMessage message : samples) {
      assertThat(FileTransferMessage.decode(message.encode())).isEqualTo(message);
    }
  }

  @Test
  void refusesOnePastItsLimits() throws IOException {
    assertThat(FileTransferMessage.decode(open(48).encode())).isEqualTo(open(48));
    assertThatThrownBy(() -> FileTransferMessage.decode(open(49).encode()))
        .hasMessageContaining("1 to 48");
    assertThatThrownBy(
            () ->
                FileTransferMessage.decode(ByteBuffer.allocate(FileTransferMessage.MAX_BYTES + 1)))
        .hasMessageContaining("9 to 524288 bytes");
  }

  @Test
  void damageIsAnIoExceptionOrAWellFormedMessage() {
    Random random = new Random(1);
    for (int round = 0; round < 50_000; round++) {
      byte[] whole = samples.get(round % samples.size()).encode().array();
      byte[] bytes = Arrays.copyOf(whole, round % 2 == 0 ? whole.length : 1 + random.nextInt(100));
      bytes[random.nextInt(bytes.length)] = (byte) random.nextInt();
      try {
        FileTransferMessage message = FileTransferMessage.decode(ByteBuffer.wrap(bytes));
        assertThat(FileTransferMessage.decode(message.encode())).isEqualTo(message);
      } catch (IOException e) {
        assertThat(e.getMessage()).isNotBlank();
      }
    }
  }
}
