package dev.slipstream.model.text;

import dev.slipstream.model.engine.EngineMetrics;
import dev.slipstream.model.engine.InferenceEngine;
import dev.slipstream.model.tensor.ModelPort;
import dev.slipstream.model.tensor.Shape;
import dev.slipstream.model.tensor.Tensor;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import java.util.concurrent.CancellationException;
import java.util.function.IntUnaryOperator;

/**
 * Runs a model on a column of texts, or of pairs: tokenizes them, runs them in buckets of like
 * length, and puts the answers back in order.
 *
 * <p>Each bucket is filled with the longest rows that are left, so only a batch's last can be short
 * of rows. That keeps the graphs to about one for each length.
 */
public final class TextEngine implements InferenceEngine {
  /** Enough to keep a large card busy, and few enough that a bucket's rows are of like length. */
  private static final int BUCKET_TOKENS = 8192;

  private static final int LENGTH_STEP = 16;

  private record Row(int place, Tokenizer.Encoding tokens) {
    int length() {
      return tokens.ids().length;
    }
  }

  private final Tokenizer tokenizer;
  private final EncoderConfig encoder;
  private final InferenceEngine model;

  /** Owns the {@code model}, which gives the head's vectors, and only borrows the tokenizer. */
  public TextEngine(Tokenizer tokenizer, EncoderConfig encoder, InferenceEngine model) {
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
    for (int place = 0; place < inputs.get(0).rows(); place++) {
      if (Thread.currentThread().isInterrupted()) {
        throw new CancellationException("interrupted while tokenizing");
      }
      List<String> texts =
          inputs.stream().map(column -> column.strings().get(rows.size())).toList();
      rows.add(new Row(place, tokenizer.encode(texts)));
    }
    rows.sort(Comparator.comparingInt(row -> -row.length()));
    PendingBuckets buckets = new PendingBuckets(encoder.head(), rows, new ArrayList<>());
    try {
      for (int done = 0; done < rows.size(); ) {
        int padded = Math.min(bucketLength(rows.get(done).length()), encoder.tokens().maxLength());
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

  private Tensor tensor(ModelPort port, List<Row> rows, int length) {
    Tensor tensor = Tensor.zeros(port.type(), Shape.of(rows.size(), length));
    ByteBuffer bytes = tensor.bytes();
    int padding = port.name().equals(EncoderConfig.IDS) ? encoder.paddingId() : 0;
    for (int row = 0; row < rows.size(); row++) {
      IntUnaryOperator values = valuesFor(port.name(), rows.get(row).tokens);
      int real = rows.get(row).length();
      for (int at = 0; at < length; at++) {
        // Little-endian, so this is the low half of an INT64 too.
        bytes.putInt(
            (row * length + at) * port.type().bytes(), at < real ? values.applyAsInt(at) : padding);
      }
    }
    return tensor;
  }

  private IntUnaryOperator valuesFor(String input, Tokenizer.Encoding tokens) {
    return switch (input) {
      case EncoderConfig.IDS -> at -> tokens.ids()[at];
      case EncoderConfig.TYPES -> at -> encoder.typed() ? tokens.types()[at] : 0;
      case EncoderConfig.POSITIONS -> {
        int[] positions = positionsOf(tokens.ids());
        yield at -> positions[at];
      }
      default -> at -> 1;
    };
  }

  /** RoBERTa's start after the id of its padding token, and pass over that token in a text too. */
  private int[] positionsOf(int[] ids) {
    int padding = encoder.firstPosition() - 1;
    int next = encoder.firstPosition();
    int[] positions = new int[ids.length];
    for (int at = 0; at < ids.length; at++) {
      positions[at] = ids[at] == padding ? padding : next++;
    }
    return positions;
  }

  @Override
  public void close() {
    model.close();
  }

  private record PendingBuckets(Head head, List<Row> rows, List<Pending> parts) implements Pending {
    @Override
    public List<Tensor> get() {
      Tensor[] inOrder = new Tensor[rows.size()];
      int done = 0;
      for (Pending part : parts) {
        Tensor vectors = part.get().get(0);
        for (int row = 0; row < vectors.rows(); row++) {
          inOrder[rows.get(done++).place] = vectors.slice(row, 1);
        }
      }
      return head.finish(Tensor.concat(Arrays.asList(inOrder)));
    }

    @Override
    public void close() {
      parts.forEach(Pending::close);
    }
  }
}
