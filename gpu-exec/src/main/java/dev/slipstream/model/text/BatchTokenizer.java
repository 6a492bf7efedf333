package dev.slipstream.model.text;

import java.util.List;
import java.util.Queue;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Executor;
import java.util.concurrent.FutureTask;
import java.util.function.IntFunction;
import java.util.stream.IntStream;

/**
 * Tokenizes one batch's rows in order, on the caller's thread and on helpers that work ahead of it.
 */
final class BatchTokenizer implements AutoCloseable {
  /** Fewer would not pay for the start of a thread. */
  private static final int ROWS_PER_HELPER = 16;

  private static final Executor NEW_THREAD =
      work -> {
        Thread thread = new Thread(work, "slipstream-tokenizer");
        thread.setDaemon(true);
        thread.start();
      };

  private final List<FutureTask<Tokenizer.Encoding>> rows;
  private final Queue<Runnable> unclaimed;
  private CompletableFuture<Void> helpers = CompletableFuture.allOf();

  BatchTokenizer(int count, IntFunction<Tokenizer.Encoding> encode) {
    rows =
        IntStream.range(0, count)
            .mapToObj(row -> new FutureTask<>(() -> encode.apply(row)))
            .toList();
    unclaimed = new ConcurrentLinkedQueue<>(rows);
  }

  /** The caller's is one of the {@code threads}. */
  void start(int threads) {
    for (int helper = Math.min(threads - 1, rows.size() / ROWS_PER_HELPER); helper > 0; helper--) {
      helpers =
          CompletableFuture.allOf(helpers, CompletableFuture.runAsync(this::help, NEW_THREAD));
    }
  }

  private void help() {
    for (Runnable row = unclaimed.poll(); row != null; row = unclaimed.poll()) {
      row.run();
    }
  }

  Tokenizer.Encoding get(int row) {
    FutureTask<Tokenizer.Encoding> wanted = rows.get(row);
    try {
      if (Thread.interrupted()) {
        throw new InterruptedException();
      }
      Runnable next;
      while (!wanted.isDone() && (next = unclaimed.poll()) != null) {
        next.run();
      }
      return wanted.get();
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
      throw new CancellationException("interrupted while tokenizing");
    } catch (ExecutionException e) {
      if (e.getCause() instanceof Error error) {
        throw error;
      }
      throw e.getCause() instanceof RuntimeException failure
          ? failure
          : new IllegalStateException(e);
    }
  }

  /** Waits for the helpers even if interrupted: the tokenizer's native memory may be freed next. */
  @Override
  public void close() {
    unclaimed.clear();
    helpers.join();
  }
}
