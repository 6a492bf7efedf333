package dev.slipstream.shuffle.write;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.slipstream.shuffle.LocalSpark;
import dev.slipstream.shuffle.format.FramedBlocks;
import dev.slipstream.shuffle.format.Frames;
import dev.slipstream.shuffle.format.MapOutputId;
import java.io.ByteArrayOutputStream;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.util.Arrays;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

class SpillFileTest {
  private static final int PARTITIONS = 500;

  private final MapOutputId id = LocalSpark.newId();
  private final File file = LocalSpark.files("none").scratchFile(id);
  @AutoClose private SpillFile spills;

  @BeforeEach
  void open() throws IOException {
    spills = new SpillFile(file, Frames.DEFAULT.reader(id.shuffleId()));
  }

  /** Few partitions have frames in any one spill. */
  private FramedBlocks sparse(int spill) {
    return (partition, out) -> {
      byte[] block = new byte[(partition + spill) % 7 == 0 ? 5000 : 0];
      Arrays.fill(block, (byte) spill);
      out.write(Frames.joined(Frames.ofBlock(id, partition, block, 1 + spill % 3)));
    };
  }

  private static byte[] block(FramedBlocks blocks, int partition) throws IOException {
    ByteArrayOutputStream out = new ByteArrayOutputStream();
    blocks.writeTo(partition, out);
    return out.toByteArray();
  }

  @Test
  void blocksAreWholeAlsoWhenSpillsFailedHalfWayAndWereTriedAgain() throws IOException {
    FramedBlocks expected = FramedBlocks.NONE;
    for (int spill = 0; spill < 10; spill++) {
      FramedBlocks failing =
          sparse(spill)
              .followedBy(
                  (partition, out) -> {
                    if (partition == PARTITIONS - 1) {
                      throw new IOException("No space left on device");
                    }
                  });
      assertThatThrownBy(() -> spills.add(failing, PARTITIONS)).isInstanceOf(IOException.class);
      spills.add(sparse(spill), PARTITIONS);
      expected = expected.followedBy(sparse(spill));
    }
    for (int partition = 0; partition < PARTITIONS; partition++) {
      assertThat(block(spills, partition)).isEqualTo(block(expected, partition));
    }
  }

  @Test
  void aFileThatIsCutShortIsAnError() throws IOException {
    spills.add(sparse(0), PARTITIONS);
    Files.write(file.toPath(), new byte[0]);
    assertThatThrownBy(() -> block(spills, 0)).hasMessageContaining("cut short");
  }
}
