package dev.slipstream.sql.exec;

import dev.slipstream.common.compat.ScalaCollections;
import dev.slipstream.model.tensor.Tensor;
import dev.slipstream.sql.engine.InputBatch;
import dev.slipstream.sql.engine.OutputRows;
import dev.slipstream.sql.engine.TaskEngineHandle;
import dev.slipstream.sql.expressions.PredictExpression;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.List;
import java.util.NoSuchElementException;
import java.util.Objects;
import java.util.stream.Stream;
import org.apache.spark.PartitionEvaluator;
import org.apache.spark.PartitionEvaluatorFactory;
import org.apache.spark.TaskContext;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.Attribute;
import org.apache.spark.sql.catalyst.expressions.BasePredicate;
import org.apache.spark.sql.catalyst.expressions.Expression;
import org.apache.spark.sql.catalyst.expressions.GenericInternalRow;
import org.apache.spark.sql.catalyst.expressions.JoinedRow;
import org.apache.spark.sql.catalyst.expressions.Predicate$;
import org.apache.spark.sql.catalyst.expressions.UnsafeProjection;
import org.apache.spark.sql.catalyst.expressions.UnsafeRow;
import org.apache.spark.util.TaskCompletionListener;
import org.jspecify.annotations.Nullable;
import scala.Tuple2;
import scala.collection.AbstractIterator;
import scala.collection.Iterator;
import scala.collection.immutable.Seq;

/**
 * One task's rows through a {@link PredictExec}. While a batch is under way, the answers of the one
 * before go out and the next is staged on the heap.
 */
final class PredictIterator extends AbstractIterator<InternalRow> {
  /** With its kept columns, so that wide rows make shorter batches. */
  private static final long MAX_BATCH_BYTES = 16 << 20;

  /** What a task needs of the operator. */
  record Factory(
      PredictExpression call,
      Expression guard,
      Seq<Attribute> columns,
      Seq<Attribute> kept,
      Attribute answer,
      int batchRows,
      PredictMetrics predictMetrics)
      implements PartitionEvaluatorFactory<InternalRow, InternalRow> {
    @Override
    public PartitionEvaluator<InternalRow, InternalRow> createEvaluator() {
      return (partition, inputs) -> new PredictIterator(this, partition, inputs.head());
    }
  }

  /**
   * Rows in their order. Those that are not {@code scored} get null, and are not among the tensors'
   * rows.
   */
  private record Staged(List<UnsafeRow> kept, BitSet scored, List<Tensor> tensors) {}

  private final Factory plan;
  private final Iterator<InternalRow> source;
  private final BasePredicate guard;
  private final UnsafeProjection inputsOf;
  private final UnsafeProjection keptOf;
  private final UnsafeProjection toOutput;
  private final InputBatch batch;
  private final GenericInternalRow answer = new GenericInternalRow(1);
  private final JoinedRow joined = new JoinedRow();
  private final TaskEngineHandle handle;

  /** A row that did not fit the last batch: its kept columns, and its inputs. */
  private @Nullable Tuple2<UnsafeRow, UnsafeRow> leftOver;

  private @Nullable Staged underWay;
  private Staged current = new Staged(List.of(), new BitSet(), List.of());
  private @Nullable OutputRows answers;
  private int nextRow;
  private int nextAnswer;
  private long batchRows;

  private PredictIterator(Factory plan, int partition, Iterator<InternalRow> source) {
    this.plan = plan;
    this.source = source;
    guard = Predicate$.MODULE$.create(plan.guard, plan.columns);
    inputsOf = UnsafeProjection.create(plan.call.children(), plan.columns);
    keptOf = select(plan.kept, plan.columns);
    Seq<Attribute> output = withAnswer(plan.kept, plan.answer);
    toOutput = select(output, output);
    guard.initialize(partition);
    inputsOf.initialize(partition);
    batch = plan.call.newBatch();
    batchRows = Math.min(plan.batchRows, plan.call.target().firstBatchRows());
    handle = new TaskEngineHandle(plan.call.target(), plan.predictMetrics);
    TaskContext.get().addTaskCompletionListener((TaskCompletionListener) ended -> handle.close());
  }

  private static UnsafeProjection select(Seq<Attribute> columns, Seq<Attribute> from) {
    return UnsafeProjection.create(
        ScalaCollections.<Expression>of(ScalaCollections.toList(columns)), from);
  }

  static Seq<Attribute> withAnswer(Seq<Attribute> kept, Attribute answer) {
    return ScalaCollections.of(
        Stream.concat(ScalaCollections.toList(kept).stream(), Stream.of(answer)).toList());
  }

  @Override
  public boolean hasNext() {
    return nextRow < current.kept.size() || advance();
  }

  private boolean advance() {
    Staged finishing = underWay != null ? underWay : submit(stage());
    Staged following = stage();
    answers =
        finishing.tensors.isEmpty() ? null : new OutputRows(plan.call.target(), handle.finish());
    current = finishing;
    nextRow = 0;
    nextAnswer = 0;
    underWay = submit(following);
    if (current.kept.isEmpty()) {
      // A task may run through many partitions, as after a coalesce.
      handle.close();
    }
    return !current.kept.isEmpty();
  }

  private Staged submit(Staged staged) {
    if (!staged.tensors.isEmpty()) {
      handle.start(staged.tensors);
    }
    return staged;
  }

  private Staged stage() {
    List<UnsafeRow> kept = new ArrayList<>();
    BitSet scored = new BitSet();
    long keptBytes = 0;
    if (leftOver != null) {
      batch.add(leftOver._2());
      kept.add(leftOver._1());
      scored.set(0);
      leftOver = null;
    }
    while (kept.size() < batchRows
        && keptBytes + batch.sizeInBytes() < MAX_BATCH_BYTES
        && source.hasNext()) {
      InternalRow row = source.next();
      UnsafeRow columns = keptOf.apply(row).copy();
      UnsafeRow inputs = guard.eval(row) ? inputsOf.apply(row) : null;
      if (inputs != null && !batch.isNull(inputs)) {
        if (!batch.add(inputs)) {
          leftOver = new Tuple2<>(columns, inputs.copy());
          break;
        }
        scored.set(kept.size());
      }
      kept.add(columns);
      keptBytes += columns.getSizeInBytes();
    }
    batchRows = Math.min(plan.batchRows, 4 * batchRows);
    return new Staged(kept, scored, batch.isEmpty() ? List.of() : batch.take());
  }

  @Override
  public InternalRow next() {
    if (!hasNext()) {
      throw new NoSuchElementException();
    }
    answer.update(
        0, current.scored.get(nextRow) ? Objects.requireNonNull(answers).get(nextAnswer++) : null);
    return toOutput.apply(joined.apply(current.kept.get(nextRow++), answer));
  }
}
