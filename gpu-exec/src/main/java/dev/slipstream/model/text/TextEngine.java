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
import java.util.Map;
import java.util.TreeMap;
import java.util.function.IntUnaryOperator;
import java.util.stream.IntStream;

/**
 * Runs a model on a column of texts, or of pairs: tokenizes them, runs them in buckets of like
 * length, and puts the answers back in order.
 *
 * <p>A bucket goes to the model as soon as it is full, so a GPU works on it while later rows are
 * tokenized. The rows that are left over fill buckets from the longest down, so only a batch's last
 * can be short of rows. That keeps the graphs to about one for each length.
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
  private final int threads;
  private final long fixedLength;

  /** Owns the {@code model}, which gives the head's vectors, and only borrows the tokenizer. */
  public TextEngine(
      Tokenizer tokenizer, EncoderConfig encoder, InferenceEngine model, int threads) {
    this.tokenizer = tokenizer;
    this.encoder = encoder;
    this.model = model;
    this.threads = threads;
    this.fixedLength = encoder.fixed(1);
  }

  /** 16, 32, 48, 64, 96, 128, 192 and so on. */
  static int bucketLength(int tokens) {
    int step = Math.max(LENGTH_STEP, Integer.highestOneBit(tokens) / 2);
    return (Math.max(1, tokens) + step - 1) / step * step;
  }

  @Override
  public Pending submit(List<Tensor> inputs, EngineMetrics metrics) {
    // Roughly in the order of their tokens, which the CPU's engine needs to pad little.
    List<Integer> places =
        IntStream.range(0, inputs.get(0).rows())
            .boxed()
            .sorted(Comparator.comparingLong(place -> -characters(inputs, place)))
            .toList();
    PendingBuckets buckets =
        new PendingBuckets(encoder.head(), new ArrayList<>(), new ArrayList<>());
    try (BatchTokenizer encodings =
        new BatchTokenizer(places.size(), i -> tokenizer.encode(texts(inputs, places.get(i))))) {
      encodings.start(threads);
      Map<Integer, List<Row>> byLength = new TreeMap<>();
      for (int i = 0; i < places.size(); i++) {
        Row row = new Row(places.get(i), encodings.get(i));
        int length = padded(row);
        List<Row> waiting = byLength.computeIfAbsent(length, any -> new ArrayList<>());
        waiting.add(row);
        if (waiting.size() == mostRows(length)) {
          submitAll(waiting, buckets, metrics);
          waiting.clear();
        }
      }
      submitAll(byLength.values().stream().flatMap(List::stream).toList(), buckets, metrics);
      return buckets;
    } catch (RuntimeException e) {
      buckets.close();
      throw e;
    }
  }

  private static List<String> texts(List<Tensor> inputs, int place) {
    return inputs.stream().map(column -> column.strings().get(place)).toList();
  }

  private static long characters(List<Tensor> inputs, int place) {
    long count = 0;
    for (Tensor column : inputs) {
      count += column.strings().get(place).length();
    }
    return count;
  }

  private int padded(Row row) {
    return fixedLength == Shape.ANY
        ? Math.min(bucketLength(row.length()), encoder.tokens().maxLength())
        : (int) fixedLength;
  }

  private static int mostRows(int length) {
    return Integer.highestOneBit(Math.max(1, BUCKET_TOKENS / length));
  }

  private void submitAll(List<Row> unsorted, PendingBuckets buckets, EngineMetrics metrics) {
    List<Row> rows =
        unsorted.stream().sorted(Comparator.comparingInt(row -> -row.length())).toList();
    for (int done = 0; done < rows.size(); ) {
      int length = padded(rows.get(done));
      List<Row> bucket = rows.subList(done, Math.min(rows.size(), done + mostRows(length)));
      List<Tensor> tensors =
          encoder.inputs().stream().map(port -> tensor(port, bucket, length)).toList();
      buckets.parts.add(model.submit(tensors, metrics));
      buckets.rows.addAll(bucket);
      done += bucket.size();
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
