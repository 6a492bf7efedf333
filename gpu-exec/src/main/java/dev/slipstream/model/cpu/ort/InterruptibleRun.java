package dev.slipstream.model.cpu.ort;

import ai.onnxruntime.OrtException;
import ai.onnxruntime.OrtSession;
import java.io.IOException;
import java.nio.channels.AsynchronousCloseException;
import java.nio.channels.spi.AbstractInterruptibleChannel;
import java.util.concurrent.CancellationException;

/**
 * One batch in ONNX Runtime, which an interrupt ends at the next node: that is how Spark kills a
 * task. It is a channel only because the JDK tells no other object of an interrupt.
 */
final class InterruptibleRun extends AbstractInterruptibleChannel {
  private final OrtSession.RunOptions options;
  private boolean ended;

  private InterruptibleRun(OrtSession.RunOptions options) {
    this.options = options;
  }

  /** With {@code shrink}, the arena then returns the blocks that are not in use. */
  static OrtSession.Result of(OrtSession session, OrtInputTensors inputTensors, boolean shrink)
      throws OrtException {
    try (OrtSession.RunOptions options = new OrtSession.RunOptions()) {
      if (shrink) {
        options.addRunConfigEntry("memory.enable_memory_arena_shrinkage", "cpu:0");
      }
      return new InterruptibleRun(options).through(session, inputTensors);
    }
  }

  private OrtSession.Result through(OrtSession session, OrtInputTensors inputTensors)
      throws OrtException {
    begin();
    try {
      return session.run(inputTensors.tensors(), options);
    } catch (OrtException e) {
      if (!isOpen()) {
        throw new CancellationException("the task was interrupted");
      }
      throw e;
    } finally {
      stopListening();
    }
  }

  private void stopListening() {
    synchronized (this) {
      ended = true;
    }
    try {
      end(true);
    } catch (AsynchronousCloseException ignored) {
      // The thread stays interrupted, and a batch that was complete by then is still good.
    }
  }

  @Override
  protected synchronized void implCloseChannel() throws IOException {
    try {
      if (!ended) {
        options.setTerminate(true);
      }
    } catch (OrtException e) {
      throw new IOException("cannot stop ONNX Runtime", e);
    }
  }
}
