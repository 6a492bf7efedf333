package dev.slipstream.shuffle.write;

import java.io.IOException;
import java.util.SplittableRandom;
import java.util.stream.IntStream;

/**
 * Estimates how large a batch's blocks would be in files, by compressing a few of its frames. AQE
 * sizes its tasks, and so the user's output files, by these numbers.
 */
final class CompressedSizeEstimator {
  private static final int FRAME_BYTES = 64 * 1024;
  private static final int MIN_SAMPLES = 2;
  private static final int MAX_SAMPLES = 8;

  /** Between those bounds, one byte in so many is sampled. */
  private static final int SAMPLING_STRIDE = 32;

  /** A block this many times the mean is skewed, and tends to compress unlike the rest. */
  private static final int SKEW_FACTOR = 4;

  private final BlockFramer.Batch batch;
  private final long[] sizes;

  /** Where in its stretch each sample lies: the maps of a stage look at different partitions. */
  private final double phase;

  private CompressedSizeEstimator(BlockFramer.Batch batch, int mapIndex) {
    this.batch = batch;
    phase = new SplittableRandom(mapIndex).nextDouble();
    sizes = IntStream.range(0, batch.numPartitions()).mapToLong(batch::maxBytes).toArray();
  }

  /** A block that has bytes never gets the size 0, which would make reducers skip it. */
  static long[] of(BlockFramer.Batch batch, int mapIndex) throws IOException {
    CompressedSizeEstimator estimator = new CompressedSizeEstimator(batch, mapIndex);
    int[] filled =
        IntStream.range(0, batch.numPartitions()).filter(p -> batch.recordBytes(p) > 0).toArray();
    double limit =
        SKEW_FACTOR * IntStream.of(filled).mapToLong(batch::recordBytes).average().orElse(0);
    estimator.scale(IntStream.of(filled).filter(p -> batch.recordBytes(p) > limit).toArray());
    estimator.scale(IntStream.of(filled).filter(p -> batch.recordBytes(p) <= limit).toArray());
    return estimator.sizes;
  }

  private void scale(int[] partitions) throws IOException {
    if (partitions.length > 0) {
      double ratio = meanRatio(partitions);
      for (int partition : partitions) {
        sizes[partition] = Math.max(1, Math.round(sizes[partition] * ratio));
      }
    }
  }

  /** Samples at even steps through the bytes, so that each block counts as much as it weighs. */
  private double meanRatio(int[] partitions) throws IOException {
    long total = IntStream.of(partitions).mapToLong(batch::recordBytes).sum();
    long sampleBytes = Math.min(FRAME_BYTES, total / partitions.length);
    long samples =
        Math.max(MIN_SAMPLES, Math.min(MAX_SAMPLES, total / (SAMPLING_STRIDE * sampleBytes)));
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
