package dev.slipstream.shuffle.store.files;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.slipstream.shuffle.LocalSpark;
import dev.slipstream.shuffle.format.BlockRange;
import dev.slipstream.shuffle.format.MapOutputId;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.util.List;
import org.junit.jupiter.api.Test;
import scala.Option;

class ShuffleIndexCacheTest {
  private final ShuffleIndexCache indexes = new ShuffleIndexCache(1000);
  private final ShuffleFiles files = LocalSpark.files("lz4", indexes);

  /** Leaves no index file, so the blocks are found only while the cache has them. */
  private BlockRange write() throws IOException {
    MapOutputId id = LocalSpark.newId();
    try (ShuffleFiles.DataFile file = files.create(id, 4)) {
      file.append((partition, out) -> out.write(partition));
      file.commit();
    }
    Files.delete(
        LocalSpark.RESOLVER.getIndexFile(id.shuffleId(), id.mapId(), Option.empty()).toPath());
    return new BlockRange(id, 2, 4);
  }

  @Test
  void keepsTheNewestIndexesUntilTheirShuffleIsRemoved() throws IOException {
    List<BlockRange> written = List.of(write(), write(), write());
    indexes.forget(written.get(2).output().shuffleId());
    try (InputStream kept = files.locate(written.get(1), List.of()).createInputStream()) {
      assertThat(kept.readAllBytes()).containsExactly(2, 3);
    }
    for (BlockRange dropped : List.of(written.get(0), written.get(2))) {
      assertThatThrownBy(() -> files.locate(dropped, List.of()))
          .isInstanceOf(NoSuchFileException.class);
    }
  }
}
