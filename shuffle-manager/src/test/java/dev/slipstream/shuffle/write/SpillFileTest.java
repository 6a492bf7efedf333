package dev.slipstream.shuffle.write;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.slipstream.shuffle.LocalSpark;
import dev.slipstream.shuffle.format.FramedBlocks;
import dev.slipstream.shuffle.store.files.ShuffleFileWriter;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.util.Arrays;
import org.junit.jupiter.api.Test;

class SpillFileTest {
  private static final int BLOCK_BYTES = 100_000;

  private static byte[] block(int partition) {
    byte[] block = new byte[BLOCK_BYTES];
    Arrays.fill(block, (byte) partition);
    return block;
  }

  private record ExpectedBlocks(int failingPartition) implements FramedBlocks {

    @Override
    public void writeTo(int partition, OutputStream out) throws IOException {
      if (partition == failingPartition) {
        throw new IOException("No space left on device");
      }
      out.write(block(partition));
    }
  }

  @Test
  void aSpillThatFailedHalfWayCanBeTriedAgain() throws IOException {
    ShuffleFileWriter files = LocalSpark.files("none");
    try (SpillFile spills = new SpillFile(files.scratchFile(LocalSpark.newId()), 3)) {
      assertThatThrownBy(() -> spills.add(new ExpectedBlocks(2))).isInstanceOf(IOException.class);
      spills.add(new ExpectedBlocks(-1));

      for (int partition = 0; partition < 3; partition++) {
        ByteArrayOutputStream out = new ByteArrayOutputStream();
        spills.writeTo(partition, out);
        assertThat(Arrays.mismatch(out.toByteArray(), block(partition))).isEqualTo(-1);
      }
    }
  }

  @Test
  void blocksAreWholeWhenTheIndexesTakeManyWindows() throws IOException {
    int partitions = 5000;
    ShuffleFileWriter files = LocalSpark.files("none");
    try (SpillFile spills = new SpillFile(files.scratchFile(LocalSpark.newId()), partitions)) {
      for (int spill = 0; spill < 40; spill++) {
        spills.add(new Sparse(spill));
      }
      for (int partition = 0; partition < partitions; partition++) {
        ByteArrayOutputStream expected = new ByteArrayOutputStream();
        for (int spill = 0; spill < 40; spill++) {
          new Sparse(spill).writeTo(partition, expected);
        }
        ByteArrayOutputStream out = new ByteArrayOutputStream();
        spills.writeTo(partition, out);
        assertThat(out.toByteArray()).isEqualTo(expected.toByteArray());
      }
    }
  }

  private record Sparse(int spill) implements FramedBlocks {
    private long length(int partition) {
      return (partition + spill) % 7 == 0 ? 2 : 0;
    }

    @Override
    public void writeTo(int partition, OutputStream out) throws IOException {
      out.write(new byte[] {(byte) spill, (byte) partition}, 0, (int) length(partition));
    }
  }
}
