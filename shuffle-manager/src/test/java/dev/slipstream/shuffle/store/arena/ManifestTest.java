package dev.slipstream.shuffle.store.arena;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.slipstream.shuffle.format.MismatchException;
import dev.slipstream.shuffle.format.OutputId;
import java.io.IOException;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import org.junit.jupiter.api.Test;

class ManifestTest {
  private final ArenaLayout layout = new ArenaLayout(64 << 20);
  private final List<Run> runs =
      List.of(new Run(1 << 20, 2, 5, 600_000), new Run(2 << 20, 0, 1, 9));
  private final Slot slot = new Slot(0, 1, new OutputId(3, 4), 4096, (int) Manifest.size(runs));
  private final byte[] encoded = Manifest.encode(slot, runs);

  @Test
  void roundTrip() throws IOException {
    assertThat(Manifest.decode(layout, slot, encoded, 0))
        .usingRecursiveComparison()
        .isEqualTo(runs);
  }

  @Test
  void belongsToOneGenerationOfOneOutput() {
    for (Slot other :
        List.of(
            new Slot(0, 2, slot.id(), 4096, encoded.length),
            new Slot(0, 1, new OutputId(3, 5), 4096, encoded.length))) {
      assertThatThrownBy(() -> Manifest.decode(layout, other, encoded, 0))
          .isInstanceOf(MismatchException.class);
    }
  }

  @Test
  void evenWithARightChecksumNoRunLeadsOutOfTheArena() {
    Random random = new Random(1);
    int refused = 0;
    for (int round = 0; round < 20_000; round++) {
      byte[] bytes =
          Arrays.copyOf(encoded, random.nextBoolean() ? encoded.length : 5 + random.nextInt(60));
      bytes[random.nextInt(bytes.length)] = (byte) random.nextInt();
      Slot sized = new Slot(0, 1, slot.id(), 4096, bytes.length);
      ArenaLayout.wrap(bytes).putInt(0, Manifest.checksum(sized, bytes, 0));
      try {
        for (Run run : Manifest.decode(layout, sized, bytes, 0)) {
          assertThat(run.offset)
              .isBetween(0L, layout.size() - Run.size(run.partitionCount, run.dataBytes));
        }
      } catch (MismatchException e) {
        refused++;
      }
    }
    assertThat(refused).isBetween(5000, 19_000);
  }
}
