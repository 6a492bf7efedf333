package dev.slipstream.shuffle.transport.tcp;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.slipstream.shuffle.format.FrameHeader;
import dev.slipstream.shuffle.format.Frames;
import dev.slipstream.shuffle.format.MapOutputId;
import dev.slipstream.shuffle.format.VerificationException;
import java.io.ByteArrayInputStream;
import java.io.InputStream;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;

class SparkFetchTransportTest {
  @Test
  void aMergedChunkIsRefusedBeforeItsFirstByteIfAnyOfItIsWrong() {
    List<byte[]> frames =
        new ArrayList<>(Frames.ofBlock(new MapOutputId(1, 8), 3, new byte[30], 2));
    frames.addAll(Frames.ofBlock(new MapOutputId(1, 2), 3, new byte[30], 3));
    assertThat(verified(frames)).hasBinaryContent(Frames.joined(frames));
    for (int index = 0; index < frames.size(); index++) {
      List<byte[]> lacking = new ArrayList<>(frames);
      lacking.remove(index);
      assertThatThrownBy(() -> verified(lacking)).isInstanceOf(VerificationException.class);
    }
    frames.get(4)[FrameHeader.BYTES]++;
    assertThatThrownBy(() -> verified(frames)).isInstanceOf(VerificationException.class);
  }

  private static InputStream verified(List<byte[]> frames) {
    return SparkFetchTransport.verified(
        new ByteArrayInputStream(Frames.joined(frames)), Frames.DEFAULT.reader(1));
  }
}
