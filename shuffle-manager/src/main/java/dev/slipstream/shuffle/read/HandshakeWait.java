package dev.slipstream.shuffle.read;

import dev.slipstream.common.metrics.Counter;
import dev.slipstream.shuffle.transport.Block;
import dev.slipstream.shuffle.transport.BlockTransport;
import dev.slipstream.shuffle.transport.ReadContext;
import java.io.InputStream;
import org.jspecify.annotations.Nullable;

/** Takes the turn of owners whose handshake was not over in time, and leaves all their blocks. */
record HandshakeWait(ReadContext task, Runnable awaitHandshakes) implements BlockTransport {
  @Override
  public @Nullable InputStream next() {
    long startNanos = System.nanoTime();
    awaitHandshakes.run();
    task.countWait(System.nanoTime() - startNanos);
    return null;
  }

  /** It has no bytes to count. */
  @Override
  public Counter counter() {
    return Counter.READ_TCP;
  }

  @Override
  public boolean leaves(Block block) {
    return true;
  }
}
