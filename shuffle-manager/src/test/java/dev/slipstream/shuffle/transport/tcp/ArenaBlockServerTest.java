package dev.slipstream.shuffle.transport.tcp;

import static org.assertj.core.api.Assertions.assertThat;

import dev.slipstream.common.compat.SparkBlockTransfers;
import dev.slipstream.shuffle.LocalSpark;
import dev.slipstream.shuffle.format.BlockRange;
import dev.slipstream.shuffle.format.MapOutputId;
import dev.slipstream.shuffle.store.MapOutputStore;
import dev.slipstream.shuffle.store.Outputs;
import dev.slipstream.shuffle.store.files.ShuffleFileWriter;
import java.io.File;
import java.io.IOException;
import java.util.Random;
import org.apache.spark.network.buffer.ManagedBuffer;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

class ArenaBlockServerTest {
  @AutoClose private final MapOutputStore store = Outputs.newStore(32);
  private final ShuffleFileWriter files = LocalSpark.files("lz4");
  private final ArenaBlockServer server =
      new ArenaBlockServer(
          store,
          files,
          SparkBlockTransfers.settings(LocalSpark.CONTEXT.getConf()),
          LocalSpark.newCounters(),
          5000);
  private final MapOutputId id = LocalSpark.newId();
  private final byte[][] blocks = Outputs.blocks(new Random(1), 3000, 0, 10);
  private final BlockRange first = new BlockRange(id, 0, 1);

  @BeforeEach
  void put() {
    Outputs.put(store, id, blocks, 2);
  }

  @Test
  void servesBlocksAndBatchesInSparksEncoding() throws IOException {
    assertThat(LocalSpark.decode(files, server.serve(first).release())).isEqualTo(blocks[0]);
    ManagedBuffer batch = server.serve(new BlockRange(id, 0, 3));
    assertThat(LocalSpark.decode(files, batch))
        .hasSize(3010)
        .startsWith(blocks[0])
        .endsWith(blocks[2]);
  }

  @Test
  void pastItsBudgetAReplyWaitsInAFileThatGoesWithIt() throws IOException {
    ManagedBuffer unsent = server.serve(first);
    assertThat(LocalSpark.filesOf(id)).isEmpty();
    ManagedBuffer second = server.serve(first);
    assertThat(LocalSpark.filesOf(id))
        .singleElement()
        .extracting(File::length)
        .isEqualTo(second.size());
    assertThat(LocalSpark.decode(files, second)).isEqualTo(blocks[0]);
    second.release();
    unsent.release();
    server.serve(first);
    assertThat(LocalSpark.filesOf(id)).isEmpty();
  }

  @Test
  void aLongBlockThatIsMostOfItsOutputIsEncodedOnce() throws IOException {
    MapOutputId skewed = LocalSpark.newId();
    Outputs.put(store, skewed, new byte[][] {new byte[17 << 20], new byte[5]}, 2);
    assertThat(server.serve(new BlockRange(skewed, 0, 1))).isNull();
    assertThat(LocalSpark.readFile(files, skewed, 0)).hasSize(17 << 20);
  }
}
