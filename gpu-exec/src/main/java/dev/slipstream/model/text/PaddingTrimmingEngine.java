package dev.slipstream.model.text;

import dev.slipstream.model.engine.EngineMetrics;
import dev.slipstream.model.engine.InferenceEngine;
import dev.slipstream.model.tensor.Shape;
import dev.slipstream.model.tensor.Tensor;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;

/**
 * Runs a bucket on the CPU, which needs no fixed shapes: in pieces that fit its caches, each cut to
 * its own longest row. Nothing runs before the answers are asked for.
 */
public final class PaddingTrimmingEngine implements InferenceEngine {
  private static final int PIECE_TOKENS = 512;

  /** A piece ends before its padding would pass this many tokens, which cost about one more run. */
  private static final int PADDING_TOKENS = 12;

  private final InferenceEngine cpu;
  private final int maskIndex;

  private PaddingTrimmingEngine(InferenceEngine cpu, int maskIndex) {
    this.cpu = cpu;
    this.maskIndex = maskIndex;
  }

  /** Closing the result closes {@code cpu}. */
  public static InferenceEngine around(InferenceEngine cpu, EncoderConfig encoder) {
    return encoder.fixed(0) == Shape.ANY && encoder.fixed(1) == Shape.ANY
        ? new PaddingTrimmingEngine(cpu, encoder.maskIndex())
        : cpu;
  }

  @Override
  public Pending submit(List<Tensor> inputs, EngineMetrics metrics) {
    return () -> {
      int[] lengths = lengths(inputs.get(maskIndex));
      List<Tensor> vectors = new ArrayList<>();
      for (int first = 0; first < lengths.length; ) {
        int start = first;
        int rows = endOfPiece(lengths, start) - start;
        List<Tensor> piece =
            inputs.stream().map(input -> cut(input.slice(start, rows), lengths[start])).toList();
        try (Pending pending = cpu.submit(piece, metrics)) {
          vectors.add(pending.get().get(0));
        }
        first += rows;
      }
      return List.of(Tensor.concat(vectors));
    };
  }

  private static int[] lengths(Tensor mask) {
    int width = (int) mask.shape().get(1);
    ByteBuffer bytes = mask.bytes();
    int[] lengths = new int[mask.rows()];
    for (int row = 0; row < lengths.length; row++) {
      lengths[row] = width;
      while (lengths[row] > 1
          && bytes.get((row * width + lengths[row] - 1) * mask.type().bytes()) == 0) {
        lengths[row]--;
      }
    }
    return lengths;
  }

  private static int endOfPiece(int[] lengths, int first) {
    int end = first + 1;
    int padding = 0;
    while (end < lengths.length
        && lengths[end] <= lengths[first]
        && (end + 1 - first) * lengths[first] <= PIECE_TOKENS) {
      padding += lengths[first] - lengths[end];
      if (padding > PADDING_TOKENS) {
        break;
      }
      end++;
    }
    return end;
  }

  private static Tensor cut(Tensor rows, int length) {
    Tensor cut = Tensor.zeros(rows.type(), Shape.of(rows.rows(), length));
    ByteBuffer out = cut.bytes();
    for (int row = 0; row < rows.rows(); row++) {
      out.put(rows.slice(row, 1).bytes().limit(length * rows.type().bytes()));
    }
    return cut;
  }

  @Override
  public void close() {
    cpu.close();
  }
}
