package dev.slipstream.gpu.runtime.bucket;

import dev.slipstream.gpu.plan.GpuProgram;
import dev.slipstream.gpu.plan.UnsupportedModelException;
import dev.slipstream.model.tensor.Shape;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** A program's plans, made once for each size of batch. Any thread may use it. */
public final class BucketPlanCache {
  /** Buckets are the powers of two up to this; a larger batch is split. */
  public static final int MAX_ROWS = 4096;

  /** Wide rows get fewer to a bucket, so that an arena stays within this. */
  private static final long MAX_ARENA_BYTES = 256 << 20;

  private static final int MAX_PLANS = 256;

  /** Makes a program when a GPU first asks for it, so that a CPU never pays for one. */
  @FunctionalInterface
  public interface ProgramSource {
    GpuProgram open() throws UnsupportedModelException;
  }

  /** One of the two is set. A refusal is kept too, because every task would meet it again. */
  private record Outcome(@Nullable BucketPlan bucket, @Nullable UnsupportedModelException refusal) {
    BucketPlan get() throws UnsupportedModelException {
      if (bucket == null) {
        throw Objects.requireNonNull(refusal);
      }
      return bucket;
    }
  }

  private final ProgramSource source;
  private final LruMap<List<Shape>, Outcome> plans = new LruMap<>(MAX_PLANS, plan -> {});
  private final LruMap<List<Shape>, Outcome> largest = new LruMap<>(MAX_PLANS, plan -> {});
  private @Nullable GpuProgram program;

  public BucketPlanCache(ProgramSource source) {
    this.source = source;
  }

  public synchronized GpuProgram program() throws UnsupportedModelException {
    if (program == null) {
      program = source.open();
    }
    return program;
  }

  /** The bucket for inputs of just these shapes. */
  public synchronized BucketPlan exactly(List<Shape> shapes) throws UnsupportedModelException {
    return plans.computeIfAbsent(shapes, this::plan).get();
  }

  /** The smallest bucket with room for so many rows of these shapes. */
  public BucketPlan holding(List<Shape> shapes, int rows) throws UnsupportedModelException {
    return exactly(withRows(shapes, rows == 1 ? 1 : Integer.highestOneBit(rows - 1) * 2));
  }

  /** The bucket with the most rows of these shapes that can be planned and is of a fair size. */
  public synchronized BucketPlan largest(List<Shape> shapes) throws UnsupportedModelException {
    return largest.computeIfAbsent(withRows(shapes, 1), this::search).get();
  }

  /** Of the plans that it tries, only the one it takes is kept. */
  private Outcome search(List<Shape> oneRow) {
    for (int rows = MAX_ROWS; rows > 1; rows /= 2) {
      List<Shape> shapes = withRows(oneRow, rows);
      BucketPlan bucket = candidate(shapes);
      if (bucket != null
          && bucket.keepsRows()
          && bucket.slotSize().arenaBytes() <= MAX_ARENA_BYTES) {
        return plans.computeIfAbsent(shapes, any -> new Outcome(bucket, null));
      }
    }
    return plans.computeIfAbsent(oneRow, this::plan);
  }

  /** A size that nobody asked for may be invalid, as in a model that works only on single rows. */
  private @Nullable BucketPlan candidate(List<Shape> shapes) {
    try {
      return plan(shapes).bucket;
    } catch (IllegalArgumentException e) {
      return null;
    }
  }

  private Outcome plan(List<Shape> shapes) {
    try {
      return new Outcome(new BucketPlan(program().plan(shapes)), null);
    } catch (UnsupportedModelException e) {
      return new Outcome(null, e);
    }
  }

  private static List<Shape> withRows(List<Shape> shapes, int rows) {
    return shapes.stream().map(shape -> shape.withRows(rows)).toList();
  }
}
