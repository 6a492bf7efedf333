package dev.slipstream.shuffle.read;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.slipstream.common.metrics.Counter;
import dev.slipstream.shuffle.LocalSpark;
import dev.slipstream.shuffle.format.FrameHeader;
import dev.slipstream.shuffle.format.Frames;
import dev.slipstream.shuffle.format.MapOutputId;
import dev.slipstream.shuffle.peer.PeerAccess;
import dev.slipstream.shuffle.store.MapOutputStore;
import dev.slipstream.shuffle.store.Outputs;
import dev.slipstream.shuffle.transport.Block;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Random;
import java.util.function.Consumer;
import java.util.stream.IntStream;
import org.apache.spark.FetchFailed;
import org.apache.spark.shuffle.FetchFailedException;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import scala.Option;

/** A transport brings frames that are cut, flipped, dropped, swapped or repeated. */
class FallbackFrameReaderTest {
  private static final int FRAMES_PER_BLOCK = 3;

  private final Random random = new Random(1);
  private final Cursors cursors = new Cursors();
  private final int shuffleId = LocalSpark.newId().shuffleId();
  private final List<Block> listed = new ArrayList<>();
  private final List<ByteBuffer> expected = new ArrayList<>();
  private final List<byte[]> frames = new ArrayList<>();

  @BeforeEach
  void writeFiles() throws IOException {
    try (MapOutputStore store = Outputs.newStore(4)) {
      for (int map = 0; map < 2; map++) {
        MapOutputId id = new MapOutputId(shuffleId, map);
        byte[][] blocks = Outputs.blocks(random, 12, 0, 12);
        Outputs.put(store, id, blocks, FRAMES_PER_BLOCK);
        store.evict(id, LocalSpark.files("lz4"));
        for (Block block : Cursors.listed(id, blocks)) {
          listed.add(block);
          expected.add(ByteBuffer.wrap(blocks[block.partition()]));
          frames.addAll(
              Frames.ofBlock(id, block.partition(), blocks[block.partition()], FRAMES_PER_BLOCK));
        }
      }
    }
  }

  private byte[] changed(Consumer<List<byte[]>> change) {
    List<byte[]> copy = new ArrayList<>(frames);
    change.accept(copy);
    return Frames.joined(copy);
  }

  /** What follows the last frame of all is never wanted, so nothing is added there. */
  private List<byte[]> everyDamage() {
    List<byte[]> all = new ArrayList<>();
    byte[] whole = Frames.joined(frames);
    for (int at = 0; at < whole.length; at++) {
      all.add(Arrays.copyOf(whole, at));
      byte[] flipped = whole.clone();
      flipped[at] ^= (byte) (1 << random.nextInt(8));
      all.add(flipped);
    }
    for (int one : IntStream.range(0, frames.size()).toArray()) {
      all.add(changed(list -> list.remove(one)));
      for (int later : IntStream.range(one + 1, frames.size()).toArray()) {
        all.add(changed(list -> Collections.swap(list, one, later)));
        all.add(changed(list -> list.add(later, frames.get(one))));
      }
    }
    List<byte[]> firstBlock = frames.subList(0, FRAMES_PER_BLOCK);
    all.add(changed(list -> list.subList(0, FRAMES_PER_BLOCK).clear()));
    all.add(changed(list -> list.addAll(FRAMES_PER_BLOCK, firstBlock)));
    all.add(
        changed(
            list ->
                list.addAll(0, Frames.ofBlock(new MapOutputId(shuffleId, 0), 1, new byte[5], 1))));
    return all;
  }

  @Test
  void theNextTransportGoesOnAtTheExactFrame() throws IOException {
    List<byte[]> damaged = everyDamage();
    for (byte[] bytes : damaged) {
      assertThat(Cursors.readAll(cursors.open(Route.RENDEZVOUS, listed, bytes)))
          .containsExactlyInAnyOrderElementsOf(expected);
    }
    assertThat(cursors.counters.get(Counter.READ_FALLBACKS)).isEqualTo(damaged.size());
  }

  @Test
  void onTheLastTransportEachIsAFetchFailure() {
    for (byte[] bytes : everyDamage()) {
      assertThatThrownBy(() -> Cursors.readAll(cursors.open(Route.REFETCH, listed, bytes)))
          .isInstanceOf(FetchFailedException.class);
    }
  }

  @Test
  void wholeBlocksMayComeInAnyOrder() throws IOException {
    byte[] rotated = changed(list -> Collections.rotate(list, FRAMES_PER_BLOCK));
    assertThat(Cursors.readAll(cursors.open(Route.REFETCH, listed, rotated)))
        .containsExactlyInAnyOrderElementsOf(expected);
  }

  @Test
  void onlyAMergedBlockMayBeOfAnotherAttempt() throws IOException {
    byte[] records = {1, 2, 3};
    byte[] frame =
        Frames.frame(
            Frames.DEFAULT.writer(shuffleId), new FrameHeader(99, 0, 0, 0, true), records, false);
    List<Block> first = listed.subList(0, 1);
    assertThat(Cursors.readAll(cursors.open(Route.MERGED, first, frame)))
        .containsExactly(ByteBuffer.wrap(records));
    assertThat(Cursors.readAll(cursors.open(Route.RENDEZVOUS, first, frame)))
        .containsExactly(expected.get(0));
  }

  @ParameterizedTest
  @ValueSource(booleans = {true, false})
  void damageToAFileIsBlamedOnItsMap(boolean inData) throws IOException {
    Path file =
        (inData
                ? LocalSpark.RESOLVER.getDataFile(shuffleId, 1)
                : LocalSpark.RESOLVER.getIndexFile(shuffleId, 1, Option.empty()))
            .toPath();
    byte[] whole = Files.readAllBytes(file);
    int refused = 0;
    for (int round = 0; round < 60; round++) {
      byte[] bytes = whole.clone();
      bytes[random.nextInt(bytes.length)] ^= (byte) (1 << random.nextInt(8));
      Files.write(
          file, round % 5 == 0 ? Arrays.copyOf(whole, random.nextInt(bytes.length)) : bytes);
      try {
        assertThat(
                Cursors.readAll(
                    cursors.open(PeerAccess.unreached(Cursors.DIRS, false, true), listed)))
            .containsExactlyInAnyOrderElementsOf(expected);
      } catch (Exception e) {
        assertThat(((FetchFailed) ((FetchFailedException) e).toTaskFailedReason()).mapIndex())
            .isOne();
        refused++;
      }
    }
    assertThat(refused).isGreaterThanOrEqualTo(inData ? 60 : 20);
  }

  @Test
  void aBlockIsNeverSplicedFromTwoAttempts() {
    FrameHeader begun = new FrameHeader(99, 0, 0, 0, false);
    byte[] frame = Frames.frame(Frames.DEFAULT.writer(shuffleId), begun, new byte[4], false);
    assertThatThrownBy(() -> Cursors.readAll(cursors.open(Route.MERGED, listed, frame)))
        .isInstanceOf(FetchFailedException.class);
  }
}
