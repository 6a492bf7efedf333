package dev.slipstream.shuffle.transport;

import static org.assertj.core.api.Assertions.assertThat;

import dev.slipstream.shuffle.LocalSpark;
import dev.slipstream.shuffle.store.OutputId;
import dev.slipstream.shuffle.store.OutputStore;
import dev.slipstream.shuffle.store.Outputs;
import dev.slipstream.shuffle.store.ShuffleFiles;
import java.io.IOException;
import java.util.Random;
import org.apache.spark.network.buffer.ManagedBuffer;
import org.apache.spark.storage.BlockId;
import org.apache.spark.storage.ShuffleBlockBatchId;
import org.apache.spark.storage.ShuffleBlockId;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

class BlockServerTest {
  @AutoClose private final OutputStore store = Outputs.newStore(8);
  private final ShuffleFiles files = LocalSpark.files("lz4");
  private final BlockServer server = new BlockServer(store, files, LocalSpark.newCounters(), 5000);
  private final OutputId id = LocalSpark.newId();
  private final byte[][] blocks = Outputs.blocks(new Random(1), 3000, 0, 10);
  private final BlockId first = new ShuffleBlockId(id.shuffleId(), id.mapId(), 0);

  @BeforeEach
  void put() {
    Outputs.put(store, id, blocks, 2);
  }

  @Test
  void servesBlocksAndBatchesInSparksEncoding() throws IOException {
    assertThat(LocalSpark.decode(files, server.serve(first).release())).isEqualTo(blocks[0]);
    ManagedBuffer batch = server.serve(new ShuffleBlockBatchId(id.shuffleId(), id.mapId(), 0, 3));
    assertThat(LocalSpark.decode(files, batch))
        .hasSize(3010)
        .startsWith(blocks[0])
        .endsWith(blocks[2]);
  }

  @Test
  void pastItsBudgetItWritesFilesToServe() throws IOException {
    ManagedBuffer unsent = server.serve(first);
    assertThat(server.serve(first)).isNull();
    assertThat(LocalSpark.readFile(files, id, 0)).isEqualTo(blocks[0]);
    unsent.release();
  }
}
