package dev.slipstream.shuffle.transport;

import dev.slipstream.common.metrics.Counter;
import dev.slipstream.shuffle.store.arena.Arena;
import dev.slipstream.shuffle.store.arena.ArenaLayout;
import dev.slipstream.shuffle.transport.arena.ArenaAccess;
import dev.slipstream.shuffle.transport.arena.ReadList;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Random;
import java.util.function.Consumer;

/** Reads an arena half a range at a time, and lets a test interfere before one of these steps. */
public final class SteppedAccess implements ArenaAccess {
  /** What happens in the owner meanwhile. */
  public interface Interference {
    void run() throws IOException;
  }

  private final Arena arena;
  private final Interference interference;
  private Consumer<ByteBuffer> onCopy = copy -> {};
  private int stepsLeft;
  private long bytesRead;

  public SteppedAccess(Arena arena, int step, Interference interference) {
    this.arena = arena;
    this.interference = interference;
    stepsLeft = step;
  }

  /** Now and then overwrites a word of what it read, often with a value at the edge of a range. */
  public static SteppedAccess garbling(Arena arena, Random random) {
    int[] edges = {0, 1, -1, Integer.MAX_VALUE, Integer.MIN_VALUE, 4 << 20, (4 << 20) - 1};
    SteppedAccess access = new SteppedAccess(arena, -1, () -> {});
    access.onCopy =
        copy -> {
          if (copy.limit() >= 4 && random.nextInt(8) == 0) {
            int word = random.nextInt(Math.min(copy.limit() / 4, 8));
            copy.putInt(
                4 * word,
                random.nextBoolean() ? random.nextInt() : edges[random.nextInt(edges.length)]);
          }
        };
    return access;
  }

  public boolean hasActed() {
    return stepsLeft < 0;
  }

  public long bytesRead() {
    return bytesRead;
  }

  @Override
  public PendingRead start(ReadList reads) {
    return into -> {
      ByteBuffer target = ByteBuffer.wrap(into);
      for (ReadList.Range range : reads.within(layout())) {
        int half = range.length() / 2;
        copy(range.offset(), half, target);
        copy(range.offset() + half, range.length() - half, target);
      }
    };
  }

  private void copy(long offset, int length, ByteBuffer target) throws IOException {
    if (stepsLeft-- == 0) {
      interference.run();
    }
    ByteBuffer copy = target.slice(target.position(), length).order(ByteOrder.LITTLE_ENDIAN);
    target.put(arena.memory().view(offset, length));
    onCopy.accept(copy);
    bytesRead += length;
  }

  @Override
  public ArenaLayout layout() {
    return arena.layout();
  }

  @Override
  public Counter counter() {
    return Counter.READ_LOCAL;
  }

  @Override
  public int batchBytes() {
    return 100_000;
  }

  @Override
  public boolean isObsolete() {
    return false;
  }

  @Override
  public void close() {}
}
