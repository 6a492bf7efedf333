package dev.slipstream.shuffle.write;

import dev.slipstream.shuffle.format.BlockEncoding;
import dev.slipstream.shuffle.format.CountingOutputStream;
import dev.slipstream.shuffle.store.arena.MapOutputRuns;
import java.io.IOException;
import java.io.OutputStream;
import java.util.SplittableRandom;
import java.util.stream.IntStream;

/**
 * Estimates how large an output's blocks would be in Spark's files, by compressing a few samples
 * with the user's codec. AQE sizes its tasks, and so the user's output files, by these numbers.
 */
final class CompressedSizeEstimator {
  private static final int WINDOW_BYTES = 64 * 1024;
  private static final int MIN_SAMPLES = 2;
  private static final int MAX_SAMPLES = 8;

  /** Between those bounds, one byte in so many is sampled. */
  private static final int SAMPLING_STRIDE = 32;

  /** A block this many times the mean is skewed, and tends to compress unlike the rest. */
  private static final int SKEW_FACTOR = 4;

  private final MapOutputRuns.Reader reader;
  private final BlockEncoding encoding;
  private final long[] lengths;

  /** Where in its stretch each sample lies: the maps of a stage look at different partitions. */
  private final double phase;

  private CompressedSizeEstimator(MapOutputRuns runs, BlockEncoding encoding, int mapIndex)
      throws IOException {
    this.encoding = encoding;
    reader = runs.reader();
    phase = new SplittableRandom(mapIndex).nextDouble();
    lengths = new long[runs.numPartitions()];
    for (int partition = 0; partition < lengths.length; partition++) {
      lengths[partition] = reader.length(partition);
    }
  }

  /** A block that has bytes never gets the size 0, which would make reducers skip it. */
  static long[] of(MapOutputRuns runs, BlockEncoding encoding, int mapIndex) throws IOException {
    CompressedSizeEstimator sizes = new CompressedSizeEstimator(runs, encoding, mapIndex);
    if (encoding.compresses() && runs.dataBytes() > 0) {
      int[] filled =
          IntStream.range(0, runs.numPartitions()).filter(p -> sizes.lengths[p] > 0).toArray();
      long limit = SKEW_FACTOR * (runs.dataBytes() / filled.length);
      int[] skewed = IntStream.of(filled).filter(p -> sizes.lengths[p] > limit).toArray();
      int[] usual = IntStream.of(filled).filter(p -> sizes.lengths[p] <= limit).toArray();
      sizes.scale(skewed);
      sizes.scale(usual);
    }
    return sizes.lengths;
  }

  private void scale(int[] partitions) throws IOException {
    if (partitions.length > 0) {
      double ratio = meanRatio(partitions);
      for (int partition : partitions) {
        lengths[partition] = Math.max(1, Math.round(lengths[partition] * ratio));
      }
    }
  }

  /** Samples at even steps through the bytes, so that each block counts as much as it weighs. */
  private double meanRatio(int[] partitions) throws IOException {
    long total = IntStream.of(partitions).mapToLong(partition -> lengths[partition]).sum();
    long sampleBytes = Math.min(WINDOW_BYTES, total / partitions.length);
    long samples =
        Math.max(MIN_SAMPLES, Math.min(MAX_SAMPLES, total / (SAMPLING_STRIDE * sampleBytes)));
    double sum = 0;
    int index = 0;
    long blockStart = 0;
    for (int sample = 0; sample < samples; sample++) {
      long position = Math.min(total - 1, (long) ((sample + phase) * total / samples));
      while (position >= blockStart + lengths[partitions[index]]) {
        blockStart += lengths[partitions[index++]];
      }
      sum += ratioAt(partitions[index], position - blockStart);
    }
    return sum / samples;
  }

  private double ratioAt(int partition, long position) throws IOException {
    long start = position - position % WINDOW_BYTES;
    long end = Math.min(lengths[partition], start + WINDOW_BYTES);
    CountingOutputStream compressed = new CountingOutputStream(OutputStream.nullOutputStream());
    try (OutputStream encoder = encoding.encode(compressed)) {
      reader.writeTo(partition, start, end, encoder);
    }
    return (double) compressed.count() / (end - start);
  }
}
