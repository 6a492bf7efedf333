package dev.slipstream.model.text;

import dev.slipstream.model.engine.EngineMetrics;
import dev.slipstream.model.engine.InferenceEngine;
import dev.slipstream.model.tensor.ElementType;
import dev.slipstream.model.tensor.ModelPort;
import dev.slipstream.model.tensor.ModelSignature;
import dev.slipstream.model.tensor.Shape;
import dev.slipstream.model.tensor.Tensor;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import java.util.concurrent.CancellationException;

/**
 * Embeds a column of texts: tokenizes them, runs them in buckets of like length, and puts the
 * answers back in order.
 *
 * <p>Each bucket is filled with the longest rows that are left, so only a batch's last can be short
 * of rows. That keeps the graphs to about one for each length.
 */
public final class TextEmbeddingEngine implements InferenceEngine {
  public static final ModelSignature SIGNATURE =
      new ModelSignature(
          List.of(new ModelPort("text", ElementType.STRING, Shape.of(Shape.ANY))),
          List.of(new ModelPort("embedding", ElementType.FLOAT, Shape.of(Shape.ANY, Shape.ANY))));

  /** Enough to keep a large card busy, and few enough that a bucket's rows are of like length. */
  private static final int BUCKET_TOKENS = 8192;

  private static final int LENGTH_STEP = 16;

  @SuppressWarnings("ArrayRecordComponent") // Rows are never compared.
  private record Row(int place, long[] ids) {}

  private final Tokenizer tokenizer;
  private final EncoderConfig encoder;
  private final InferenceEngine model;

  /** Owns the {@code model}, which gives embeddings, and only borrows the tokenizer. */
  public TextEmbeddingEngine(Tokenizer tokenizer, EncoderConfig encoder, InferenceEngine model) {
    this.tokenizer = tokenizer;
    this.encoder = encoder;
    this.model = model;
  }

  /** 16, 32, 48, 64, 96, 128, 192 and so on. */
  static int bucketLength(int tokens) {
    int step = Math.max(LENGTH_STEP, Integer.highestOneBit(tokens) / 2);
    return (Math.max(1, tokens) + step - 1) / step * step;
  }

  @Override
  public Pending submit(List<Tensor> inputs, EngineMetrics metrics) {
    List<Row> rows = new ArrayList<>();
    for (String text : inputs.get(0).strings()) {
      if (Thread.currentThread().isInterrupted()) {
        throw new CancellationException("interrupted while tokenizing");
      }
      rows.add(new Row(rows.size(), tokenizer.idsOf(text)));
    }
    rows.sort(Comparator.comparingInt(row -> -row.ids.length));
    PendingBuckets buckets = new PendingBuckets(rows, new ArrayList<>());
    try {
      for (int done = 0; done < rows.size(); ) {
        int padded = Math.min(bucketLength(rows.get(done).ids.length), encoder.maxLength());
        int length = encoder.fixed(1) == Shape.ANY ? padded : (int) encoder.fixed(1);
        int mostRows = Integer.highestOneBit(Math.max(1, BUCKET_TOKENS / length));
        List<Row> bucket = rows.subList(done, done + Math.min(rows.size() - done, mostRows));
        List<Tensor> tensors =
            encoder.inputs().stream().map(port -> tensor(port, bucket, length)).toList();
        buckets.parts.add(model.submit(tensors, metrics));
        done += bucket.size();
      }
      return buckets;
    } catch (RuntimeException e) {
      buckets.close();
      throw e;
    }
  }

  /** The mask hides the padding, so any id will do for it. */
  private static Tensor tensor(ModelPort port, List<Row> rows, int length) {
    Tensor tensor = Tensor.zeros(port.type(), Shape.of(rows.size(), length));
    if (port.name().equals(EncoderConfig.TYPES)) {
      return tensor;
    }
    boolean isMask = port.name().equals(EncoderConfig.MASK);
    ByteBuffer bytes = tensor.bytes();
    for (int row = 0; row < rows.size(); row++) {
      long[] ids = rows.get(row).ids;
      for (int i = 0; i < ids.length; i++) {
        // Little-endian, so this is the low half of an INT64 too.
        bytes.putInt((row * length + i) * port.type().bytes(), isMask ? 1 : (int) ids[i]);
      }
    }
    return tensor;
  }

  @Override
  public void close() {
    model.close();
  }

  private record PendingBuckets(List<Row> rows, List<Pending> parts) implements Pending {
    @Override
    public List<Tensor> get() {
      Tensor[] inOrder = new Tensor[rows.size()];
      int done = 0;
      for (Pending part : parts) {
        Tensor embeddings = part.get().get(0);
        for (int row = 0; row < embeddings.rows(); row++) {
          inOrder[rows.get(done++).place] = embeddings.slice(row, 1);
        }
      }
      return List.of(Tensor.concat(Arrays.asList(inOrder)));
    }

    @Override
    public void close() {
      parts.forEach(Pending::close);
    }
  }
}
