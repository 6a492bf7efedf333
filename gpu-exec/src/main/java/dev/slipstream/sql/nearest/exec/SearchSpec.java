package dev.slipstream.sql.nearest.exec;

import dev.slipstream.search.Ranking;
import java.io.Serializable;
import java.util.List;
import org.apache.spark.sql.catalyst.expressions.Expression;

/**
 * What a task needs of a {@link NearestSearchExec}.
 *
 * @param scoring reads a row of the query's vector and the item's
 * @param queryVector the vector's ordinal in a query, as {@code itemVector} is in an item
 * @param queryRow the output for a query, from that query
 * @param matchRow the output for a match, from the item followed by the query's id and the score
 */
record SearchSpec(
    Ranking ranking,
    Replication replication,
    Expression scoring,
    int queryId,
    int queryVector,
    int itemVector,
    List<Expression> queryRow,
    List<Expression> matchRow,
    SearchMetrics metrics)
    implements Serializable {}
