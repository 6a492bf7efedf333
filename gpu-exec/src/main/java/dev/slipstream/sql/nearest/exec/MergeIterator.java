package dev.slipstream.sql.nearest.exec;

import java.util.List;
import java.util.NoSuchElementException;
import org.apache.spark.PartitionEvaluator;
import org.apache.spark.PartitionEvaluatorFactory;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.Expression;
import org.apache.spark.sql.catalyst.expressions.JoinedRow;
import org.apache.spark.sql.catalyst.expressions.UnsafeProjection;
import org.jspecify.annotations.Nullable;
import scala.collection.AbstractIterator;
import scala.collection.Iterator;

/** One task's rows through a {@link NearestMergeExec}. */
final class MergeIterator extends AbstractIterator<InternalRow> {
  /**
   * What a task needs of the operator.
   *
   * @param joined the output, from a query's row followed by a match's
   */
  record MergeSpec(int k, boolean leftOuter, int queryId, int score, List<Expression> joined)
      implements PartitionEvaluatorFactory<InternalRow, InternalRow> {
    @Override
    public PartitionEvaluator<InternalRow, InternalRow> createEvaluator() {
      return (partition, inputs) -> new MergeIterator(this, inputs.head());
    }
  }

  private final MergeSpec spec;
  private final Iterator<InternalRow> source;
  private final UnsafeProjection output;
  private final JoinedRow joined = new JoinedRow();
  private @Nullable InternalRow query;
  private int matches;
  private boolean isReady;

  private MergeIterator(MergeSpec spec, Iterator<InternalRow> source) {
    this.spec = spec;
    this.source = source;
    output = SearchRows.compile(spec.joined);
  }

  @Override
  public boolean hasNext() {
    while (!isReady && (query != null || source.hasNext())) {
      InternalRow row = source.hasNext() ? source.next() : null;
      if (row == null || row.isNullAt(spec.score)) {
        endQuery();
        query = row == null ? null : row.copy();
      } else {
        addMatch(row);
      }
    }
    return isReady;
  }

  private void endQuery() {
    if (query != null && matches == 0 && spec.leftOuter) {
      // A query's own row has nulls for the item.
      joined.apply(query, query);
      isReady = true;
    }
    matches = 0;
  }

  private void addMatch(InternalRow match) {
    if (query == null || query.getLong(spec.queryId) != match.getLong(spec.queryId)) {
      throw new IllegalStateException(
          "the queries of a nearest-neighbour join changed when a task was run again; checkpoint them");
    }
    if (matches < spec.k) {
      matches++;
      joined.apply(query, match);
      isReady = true;
    }
  }

  @Override
  public InternalRow next() {
    if (!hasNext()) {
      throw new NoSuchElementException();
    }
    isReady = false;
    return output.apply(joined);
  }
}
