package dev.slipstream.shuffle.read;

import dev.slipstream.shuffle.format.FrameHeader;
import dev.slipstream.shuffle.format.FrameReader;
import dev.slipstream.shuffle.format.MapOutputId;
import dev.slipstream.shuffle.format.VerificationException;
import dev.slipstream.shuffle.transport.Block;
import dev.slipstream.shuffle.transport.BlockTransport;
import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.util.Deque;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.ConcurrentLinkedDeque;
import java.util.stream.Stream;
import org.apache.spark.shuffle.FetchFailedException;
import org.apache.spark.storage.ShuffleBlockId;
import org.apache.spark.unsafe.Platform;
import org.jspecify.annotations.Nullable;

/**
 * Yields the verified frames of all of a reader's blocks, each block in one piece. When a transport
 * fails, or brings anything else, the next goes on from the first frame that was not handed out.
 * Only when the last has failed does Spark run the map again.
 */
final class FallbackFrameReader implements AutoCloseable {
  /** Counting each small frame by itself would cost as much as reading it. */
  private static final int COUNTED_AT_ONCE_BYTES = 64 * 1024;

  private record Source(Route route, BlockTransport transport, BlockLedger ledger) {}

  private final BlockReadRouter router;
  private final FrameReader frames;

  /** The first is being read. */
  private final Deque<Source> sources = new ConcurrentLinkedDeque<>();

  private volatile boolean closed;
  private @Nullable InputStream stream;
  private boolean endsBlock = true;
  private long uncountedBytes;
  private long uncountedBlocks;

  FallbackFrameReader(BlockReadRouter router) {
    this.router = router;
    frames = router.task().frames().get();
  }

  /** Puts the groups ahead of all others. So many frames of a single block are skipped. */
  void readFirst(List<BlockReadRouter.BlockGroup> groups, int deliveredFrames) {
    for (int index = groups.size() - 1; index >= 0; index--) {
      readFirst(groups.get(index), router.open(groups.get(index)), deliveredFrames);
    }
  }

  void readFirst(BlockReadRouter.BlockGroup group, BlockTransport transport, int deliveredFrames) {
    var ledger = new BlockLedger(group.blocks(), group.route() == Route.MERGED, deliveredFrames);
    sources.addFirst(new Source(group.route(), transport, ledger));
  }

  /** Returns the next frame's records, which last until the next call, or null at the end. */
  @Nullable ByteBuffer next() {
    for (Source source = sources.peek(); source != null; source = sources.peek()) {
      if (closed) {
        close();
        throw new IllegalStateException("the shuffle is read after its task has ended");
      }
      try {
        ByteBuffer records = read(source);
        if (records != null) {
          return records;
        }
        finish(source);
      } catch (IOException e) {
        if (!closed) {
          fallBack(source, e);
        }
      }
    }
    return null;
  }

  /** Whether the last frame was the last of its block. */
  boolean endsBlock() {
    return endsBlock;
  }

  private @Nullable ByteBuffer read(Source source) throws IOException {
    while (true) {
      while (stream == null || !frames.next(stream)) {
        source.ledger.requireEndOfBlock();
        stream = source.transport.next();
        if (stream == null) {
          return null;
        }
      }
      FrameHeader header = frames.header();
      uncountedBytes += frames.size();
      if (source.ledger.check(header)) {
        ByteBuffer records = frames.records();
        source.ledger.deliver(header);
        endsBlock = header.last();
        uncountedBlocks += endsBlock ? 1 : 0;
        if (uncountedBytes >= COUNTED_AT_ONCE_BYTES) {
          count(source);
        }
        return records;
      }
    }
  }

  /** The blocks that the transport has left on purpose go on by the next. */
  private void finish(Source source) throws VerificationException {
    List<Block> unread = source.ledger.unread();
    for (Block block : unread) {
      if (!source.transport.leaves(block)) {
        throw new VerificationException(block.id() + " did not come whole");
      }
    }
    drop(source);
    readFirst(router.route(unread, source.route), 0);
  }

  private void fallBack(Source source, IOException cause) {
    MapOutputId damaged = source.transport.current();
    boolean canResume = source.ledger.canResume();
    Optional<BlockLedger.BegunBlock> begun = source.ledger.takeBegun();
    // The rest of a dropped owner's blocks wait for the transport's end, to go on with others.
    List<Block> ofOwner = source.transport.dropOwner();
    List<Block> unread = ofOwner == null ? source.ledger.unread() : List.of();
    List<Block> suspects =
        Stream.concat(
                begun.stream().map(BlockLedger.BegunBlock::block),
                (ofOwner == null ? unread : ofOwner).stream().filter(source.ledger::isUnread))
            .toList();
    if (ofOwner == null) {
      drop(source);
    } else {
      pause(source);
    }
    if (suspects.isEmpty()) {
      // All that was wanted has come, and been verified.
      return;
    }

    Block blamed =
        suspects.stream()
            .filter(each -> each.output().equals(damaged))
            .findFirst()
            .orElse(suspects.get(0));
    if (source.route == Route.REFETCH || !canResume) {
      giveUp(blamed, cause);
    }
    router.reportFailure(source.route, blamed, cause);
    readFirst(router.route(unread, source.route), 0);
    // A block that has begun goes alone, since a transport may bring its blocks in any order.
    begun.ifPresent(
        it -> readFirst(router.route(List.of(it.block()), source.route), it.deliveredFrames()));
  }

  /** Makes Spark run the block's map again. */
  private void giveUp(Block block, IOException cause) {
    router.task().context().killTaskIfInterrupted();
    ShuffleBlockId id = block.id();
    String why = "cannot read " + id + ": " + cause.getMessage();
    Platform.throwException(
        new FetchFailedException(
            block.owner(),
            id.shuffleId(),
            id.mapId(),
            block.mapIndex(),
            id.reduceId(),
            why,
            cause));
  }

  private void pause(Source source) {
    count(source);
    stream = null;
  }

  private void drop(Source source) {
    pause(source);
    source.transport.close();
    sources.remove();
  }

  private void count(Source source) {
    router.task().countRead(source.transport.counter(), uncountedBytes, uncountedBlocks);
    uncountedBytes = 0;
    uncountedBlocks = 0;
  }

  /** For the end of the task. A script's feeder thread may still be reading. */
  @Override
  public void close() {
    closed = true;
    sources.stream().findFirst().ifPresent(this::count);
    sources.forEach(source -> source.transport.close());
  }
}
