package dev.slipstream.sql.nearest.exec;

import dev.slipstream.common.compat.ScalaCollections;
import dev.slipstream.search.Neighbours;
import java.util.List;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.Expression;
import org.apache.spark.sql.catalyst.expressions.GenericInternalRow;
import org.apache.spark.sql.catalyst.expressions.JoinedRow;
import org.apache.spark.sql.catalyst.expressions.UnsafeProjection;
import org.apache.spark.sql.catalyst.expressions.UnsafeProjection$;
import org.apache.spark.sql.catalyst.expressions.UnsafeRow;
import org.apache.spark.sql.catalyst.util.ArrayData;
import org.jspecify.annotations.Nullable;
import scala.collection.Iterator;

/** Evaluates a search's expressions, for one task. A row that it gives is valid until the next. */
final class SearchRows {
  private final int queryId;
  private final UnsafeProjection scoring;
  private final UnsafeProjection queryRow;
  private final UnsafeProjection matchRow;
  private final GenericInternalRow vectors = new GenericInternalRow(2);
  private final GenericInternalRow idAndScore = new GenericInternalRow(2);
  private final JoinedRow joined = new JoinedRow();

  SearchRows(SearchSpec spec) {
    queryId = spec.queryId();
    scoring = compile(List.of(spec.scoring()));
    queryRow = compile(spec.queryRow());
    matchRow = compile(spec.matchRow());
  }

  static UnsafeProjection compile(List<Expression> bound) {
    return UnsafeProjection$.MODULE$.create(ScalaCollections.of(bound));
  }

  @Nullable Float score(@Nullable ArrayData query, @Nullable ArrayData item) {
    vectors.update(0, query);
    vectors.update(1, item);
    UnsafeRow result = scoring.apply(vectors);
    return result.isNullAt(0) ? null : result.getFloat(0);
  }

  Iterator<InternalRow> ofQueries(Iterator<InternalRow> queries) {
    return queries.map(query -> queryRow.apply(query));
  }

  Iterator<InternalRow> ofMatches(
      InternalRow query, List<Neighbours.Match> matches, List<InternalRow> items) {
    return ScalaCollections.iterator(matches)
        .map(
            match -> {
              idAndScore.update(0, query.getLong(queryId));
              idAndScore.update(1, match.score());
              return matchRow.apply(joined.apply(items.get(match.item()), idAndScore));
            });
  }
}
