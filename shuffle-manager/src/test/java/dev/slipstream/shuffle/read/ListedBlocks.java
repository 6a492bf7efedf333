package dev.slipstream.shuffle.read;

import static org.assertj.core.api.Assertions.assertThat;

import dev.slipstream.shuffle.LocalSpark;
import dev.slipstream.shuffle.format.Frames;
import dev.slipstream.shuffle.format.MapOutputId;
import dev.slipstream.shuffle.store.MapOutputStore;
import dev.slipstream.shuffle.store.Outputs;
import dev.slipstream.shuffle.transport.Block;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.function.Consumer;
import org.apache.spark.storage.BlockManagerId;

/** The blocks of one shuffle that a test has stored. Each begins with its number in the list. */
final class ListedBlocks {
  final List<Block> blocks = new ArrayList<>();

  private final int shuffleId = LocalSpark.newId().shuffleId();
  private final Random random = new Random(1);
  private final List<Integer> checksums = new ArrayList<>();
  private int maps;

  /** Lengths are 0, or at least 4. */
  MapOutputId put(MapOutputStore store, BlockManagerId owner, int... lengths) {
    MapOutputId id = new MapOutputId(shuffleId, maps++);
    byte[][] contents = Outputs.blocks(random, lengths);
    for (int partition = 0; partition < lengths.length; partition++) {
      if (lengths[partition] > 0) {
        ByteBuffer.wrap(contents[partition]).putInt(blocks.size());
        blocks.add(new Block(owner, id, (int) id.mapId(), partition, lengths[partition]));
        checksums.add(Arrays.hashCode(contents[partition]));
      }
    }
    assertThat(Outputs.put(store, id, contents, 1)).isTrue();
    return id;
  }

  /** Reads all, checks that each came whole and once, and returns them as they came. */
  List<Block> read(BlockCursor cursor, Consumer<Block> onBegun) throws IOException {
    List<Block> came = new ArrayList<>();
    while (cursor.nextBlock()) {
      byte[] head = cursor.readNBytes(Integer.BYTES);
      int number = ByteBuffer.wrap(head).getInt();
      onBegun.accept(blocks.get(number));
      byte[] whole = Frames.joined(List.of(head, cursor.readAllBytes()));
      assertThat(Arrays.hashCode(whole)).isEqualTo(checksums.get(number));
      came.add(blocks.get(number));
    }
    assertThat(came).hasSameSizeAs(blocks).doesNotHaveDuplicates();
    return came;
  }
}
