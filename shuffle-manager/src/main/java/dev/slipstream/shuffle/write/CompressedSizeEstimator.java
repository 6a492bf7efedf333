package dev.slipstream.shuffle.write;

import java.io.IOException;
import java.util.List;
import java.util.SplittableRandom;
import java.util.stream.IntStream;

/**
 * Estimates how large a batch's blocks would be in files, by compressing a few of its frames. AQE
 * sizes its tasks, and so the user's output files, by these numbers.
 *
 * @param phase where in its stretch each sample lies: a stage's maps look at different partitions
 */
record CompressedSizeEstimator(BlockFramer.Batch batch, double phase, int frameBytes) {
  private static final int MIN_SAMPLES = 2;
  private static final int MAX_SAMPLES = 8;

  /** Between those bounds, one byte in so many is sampled. */
  private static final int SAMPLING_STRIDE = 32;

  /** A block this many times the mean is skewed, and tends to compress unlike the rest. */
  private static final int SKEW_FACTOR = 4;

  /** A block that has bytes never gets the size 0, which would make reducers skip it. */
  static long[] of(BlockFramer.Batch batch, int mapIndex, int frameBytes) throws IOException {
    double phase = new SplittableRandom(mapIndex).nextDouble();
    CompressedSizeEstimator estimator = new CompressedSizeEstimator(batch, phase, frameBytes);
    long[] sizes = IntStream.range(0, batch.numPartitions()).mapToLong(batch::maxBytes).toArray();
    int[] filled = IntStream.range(0, sizes.length).filter(p -> batch.recordBytes(p) > 0).toArray();
    double limit = SKEW_FACTOR * IntStream.of(filled).mapToLong(p -> sizes[p]).average().orElse(0);
    int[] skewed = IntStream.of(filled).filter(p -> sizes[p] > limit).toArray();
    int[] usual = IntStream.of(filled).filter(p -> sizes[p] <= limit).toArray();
    for (int[] partitions : List.of(skewed, usual)) {
      double ratio = partitions.length == 0 ? 1 : estimator.meanRatio(partitions);
      IntStream.of(partitions).forEach(p -> sizes[p] = Math.max(1, Math.round(sizes[p] * ratio)));
    }
    return sizes;
  }

  /** Samples at even steps through the bytes, so that each block counts as much as it weighs. */
  private double meanRatio(int[] partitions) throws IOException {
    long total = IntStream.of(partitions).mapToLong(batch::recordBytes).sum();
    long stride = SAMPLING_STRIDE * Math.min(frameBytes, total / partitions.length);
    long samples = Math.max(MIN_SAMPLES, Math.min(MAX_SAMPLES, total / stride));
    double sum = 0;
    int index = 0;
    long blockStart = 0;
    for (int sample = 0; sample < samples; sample++) {
      long position = Math.min(total - 1, (long) ((sample + phase) * total / samples));
      while (position >= blockStart + batch.recordBytes(partitions[index])) {
        blockStart += batch.recordBytes(partitions[index++]);
      }
      sum += batch.compressionAt(partitions[index], position - blockStart);
    }
    return sum / samples;
  }
}
