package dev.slipstream.shuffle.transport.tcp;

import static org.assertj.core.api.Assertions.assertThat;

import dev.slipstream.shuffle.LocalSpark;
import dev.slipstream.shuffle.format.BlockRange;
import dev.slipstream.shuffle.format.Frames;
import dev.slipstream.shuffle.format.MapOutputId;
import dev.slipstream.shuffle.store.MapOutputStore;
import dev.slipstream.shuffle.store.Outputs;
import dev.slipstream.shuffle.store.StoredMapOutput;
import java.io.IOException;
import java.util.List;
import java.util.Random;
import org.apache.spark.network.buffer.ManagedBuffer;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

class ArenaBlockServerTest {
  @AutoClose private final MapOutputStore store = Outputs.newStore(32);
  private final ArenaBlockServer server = new ArenaBlockServer(store);
  private final MapOutputId id = LocalSpark.newId();
  private final byte[][] blocks = Outputs.blocks(new Random(1), 3000, 0, 10);
  private final BlockRange first = new BlockRange(id, 0, 1);

  @BeforeEach
  void put() {
    Outputs.put(store, id, blocks, 2);
  }

  private byte[] records(ManagedBuffer reply) throws IOException {
    return Frames.records(Frames.DEFAULT, id, reply.createInputStream());
  }

  @Test
  void servesBlocksAndBatchesWithNoFile() throws IOException {
    assertThat(records(server.serve(first))).isEqualTo(blocks[0]);
    assertThat(records(server.serve(new BlockRange(id, 0, 3))))
        .isEqualTo(Frames.joined(List.of(blocks)));
    assertThat(LocalSpark.filesOf(id)).isEmpty();
  }

  @Test
  void aReplyKeepsItsMemoryUntilItIsSent() throws IOException {
    ManagedBuffer unsent = server.serve(first);
    store.removeShuffle(id.shuffleId());
    Outputs.put(store, new MapOutputId(1, 1), Outputs.blocks(new Random(2), 3000, 0, 10), 2);
    store.removeShuffle(1);
    assertThat(records(unsent)).isEqualTo(blocks[0]);
    assertThat(store.arena().usedBytes()).isPositive();
    unsent.release();
    assertThat(store.arena().usedBytes()).isZero();
  }

  @Test
  void leavesToTheFilesWhatIsThere() throws IOException {
    try (StoredMapOutput output = store.acquire(id)) {
      output.writeFiles(LocalSpark.files("lz4"));
    }
    assertThat(server.serve(first)).isNull();
  }
}
