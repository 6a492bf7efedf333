package dev.slipstream.shuffle.read;

import dev.slipstream.common.metrics.Counter;
import dev.slipstream.common.metrics.ExecutorCounters;
import dev.slipstream.shuffle.LocalSpark;
import dev.slipstream.shuffle.format.Frames;
import dev.slipstream.shuffle.format.MapOutputId;
import dev.slipstream.shuffle.peer.PeerAccess;
import dev.slipstream.shuffle.transport.Block;
import dev.slipstream.shuffle.transport.BlockTransport;
import dev.slipstream.shuffle.transport.ReadContext;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Function;
import java.util.stream.IntStream;
import org.apache.spark.TaskContext;
import org.apache.spark.storage.BlockManagerId;

/** Opens cursors on the outputs of {@link LocalSpark}, whose own fetch reads its files. */
final class Cursors {
  static final BlockManagerId OWNER = LocalSpark.CONTEXT.env().blockManager().blockManagerId();
  static final List<String> DIRS =
      List.of(LocalSpark.CONTEXT.env().blockManager().getLocalDiskDirs());

  final ExecutorCounters counters = LocalSpark.newCounters();
  final TaskContext context = org.apache.spark.TaskContext$.MODULE$.empty();

  static List<Block> listed(MapOutputId id, byte[][] blocks) {
    return IntStream.range(0, blocks.length)
        .filter(partition -> blocks[partition].length > 0)
        .mapToObj(
            partition ->
                new Block(OWNER, id, (int) id.mapId(), partition, blocks[partition].length))
        .toList();
  }

  BlockReadRouter router(
      Map<BlockManagerId, PeerAccess> peers,
      Function<List<BlockManagerId>, Map<BlockManagerId, PeerAccess>> reach,
      List<Block> listed) {
    int shuffleId = listed.get(0).output().shuffleId();
    var metrics = context.taskMetrics().createTempShuffleReadMetrics();
    var task =
        new ReadContext(
            context, metrics, counters, () -> Frames.DEFAULT.reader(shuffleId), new AtomicLong());
    return new BlockReadRouter(task, LocalSpark.FILES, peers, reach, true);
  }

  BlockCursor open(PeerAccess owner, List<Block> listed) {
    return open(Map.of(OWNER, owner), null, listed);
  }

  BlockCursor open(
      Map<BlockManagerId, PeerAccess> peers,
      Function<List<BlockManagerId>, Map<BlockManagerId, PeerAccess>> reach,
      List<Block> listed) {
    BlockReadRouter router = router(peers, reach, listed);
    FallbackFrameReader frames = new FallbackFrameReader(router);
    frames.readFirst(router.route(listed, null), 0);
    return new BlockCursor(router.task(), frames, () -> {});
  }

  /** A cursor whose first transport brings these bytes. */
  BlockCursor open(Route route, List<Block> listed, byte[] bytes) {
    Deque<InputStream> streams = new ArrayDeque<>(List.of(new ByteArrayInputStream(bytes)));
    BlockTransport transport =
        new BlockTransport() {
          @Override
          public InputStream next() {
            return streams.poll();
          }

          @Override
          public Counter counter() {
            return Counter.READ_RENDEZVOUS;
          }

          @Override
          public void close() {}
        };
    BlockReadRouter router = router(Map.of(OWNER, PeerAccess.UNKNOWN), null, listed);
    FallbackFrameReader frames = new FallbackFrameReader(router);
    frames.readFirst(new BlockReadRouter.BlockGroup(route, listed), transport, 0);
    return new BlockCursor(router.task(), frames, () -> {});
  }

  static List<ByteBuffer> readAll(BlockCursor cursor) throws IOException {
    List<ByteBuffer> blocks = new ArrayList<>();
    while (cursor.nextBlock()) {
      blocks.add(ByteBuffer.wrap(cursor.readAllBytes()));
    }
    return blocks;
  }
}
