package dev.slipstream.shuffle.store.arena;

import static org.assertj.core.api.Assertions.assertThat;

import dev.slipstream.shuffle.format.VerificationException;
import java.io.IOException;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import org.junit.jupiter.api.Test;

class MapOutputManifestTest {
  private final ArenaLayout layout = new ArenaLayout(64 << 20);
  private final List<PartitionedRun> runs =
      List.of(
          new PartitionedRun(2, 5, 1_600_000, List.of(1L << 20, 9L << 20)),
          new PartitionedRun(0, 1, 90, List.of(2L << 20)));
  private final byte[] encoded = MapOutputManifest.encode(runs);

  @Test
  void roundTrip() throws IOException {
    assertThat(MapOutputManifest.decode(layout, ArenaLayout.wrap(encoded))).isEqualTo(runs);
  }

  @Test
  void noGarbageLeadsOutOfTheArena() {
    Random random = new Random(1);
    int refused = 0;
    for (int round = 0; round < 20_000; round++) {
      byte[] bytes =
          Arrays.copyOf(encoded, random.nextBoolean() ? encoded.length : 5 + random.nextInt(60));
      bytes[random.nextInt(bytes.length)] = (byte) random.nextInt();
      try {
        for (PartitionedRun run : MapOutputManifest.decode(layout, ArenaLayout.wrap(bytes))) {
          assertThat(run.locate(0, run.size()))
              .allMatch(piece -> layout.contains(piece.offset(), piece.length()));
        }
      } catch (VerificationException e) {
        refused++;
      }
    }
    assertThat(refused).isBetween(5000, 19_000);
  }
}
