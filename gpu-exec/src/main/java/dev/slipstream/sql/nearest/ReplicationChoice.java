package dev.slipstream.sql.nearest;

import dev.slipstream.sql.nearest.NearestJoin.JoinSide;
import dev.slipstream.sql.nearest.exec.JoinColumns;
import dev.slipstream.sql.nearest.exec.Replication;
import org.apache.spark.sql.catalyst.catalog.HiveTableRelation;
import org.apache.spark.sql.catalyst.expressions.Alias;
import org.apache.spark.sql.catalyst.expressions.Attribute;
import org.apache.spark.sql.catalyst.expressions.Cast;
import org.apache.spark.sql.catalyst.expressions.Expression;
import org.apache.spark.sql.catalyst.expressions.GetStructField;
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan;
import org.apache.spark.sql.catalyst.plans.logical.Project;
import org.apache.spark.sql.catalyst.plans.logical.Union;
import org.apache.spark.sql.execution.columnar.InMemoryRelation;
import org.apache.spark.sql.execution.datasources.LogicalRelation;
import org.apache.spark.sql.execution.datasources.v2.DataSourceV2ScanRelation;
import scala.math.BigInt;

/** Broadcasts the smaller of the sides that are known to be small. */
final class ReplicationChoice {
  /** Even with vectors of 4,096 floats, so many rows are a small broadcast. */
  private static final long FEW_ROWS = 1024;

  private ReplicationChoice() {}

  static Replication of(JoinSide queries, JoinSide items, long broadcastBytes) {
    boolean queriesFit = mayBroadcast(queries, broadcastBytes);
    if (mayBroadcast(items, broadcastBytes)
        && (!queriesFit || bytes(items).compare(bytes(queries)) <= 0)) {
      return Replication.BROADCAST_ITEMS;
    }
    return queriesFit ? Replication.BROADCAST_QUERIES : Replication.SHUFFLE_QUERIES;
  }

  private static BigInt bytes(JoinSide side) {
    return side.plan().stats().sizeInBytes();
  }

  /**
   * Spark takes a computed array for one element, so a table of short texts would pass for small.
   */
  private static boolean mayBroadcast(JoinSide side, long broadcastBytes) {
    return bytes(side).compare(BigInt.apply(broadcastBytes)) <= 0
        && (isStored(side.vector(), side.plan())
            || side.plan().maxRows().exists(rows -> (Long) rows <= FEW_ROWS));
  }

  private static boolean isStored(Expression value, LogicalPlan plan) {
    if (value instanceof Alias || value instanceof Cast || value instanceof GetStructField) {
      return isStored(value.children().head(), plan);
    }
    if (!(value instanceof Attribute column)) {
      return false;
    }
    if (plan instanceof Project project) {
      return project
          .projectList()
          .exists(
              each ->
                  each.exprId().equals(column.exprId())
                      && isStored((Expression) each, project.child()));
    }
    if (plan instanceof Union) {
      int ordinal = JoinColumns.ordinal(column, plan);
      return plan.children().forall(child -> isStored(child.output().apply(ordinal), child));
    }
    return hasMeasuredSize(plan)
        || plan.children()
            .exists(child -> child.outputSet().contains(column) && isStored(column, child));
  }

  /** Other leaves, such as a checkpoint, have only the estimate of the plan that made them. */
  private static boolean hasMeasuredSize(LogicalPlan plan) {
    return plan instanceof LogicalRelation
        || plan instanceof HiveTableRelation
        || plan instanceof DataSourceV2ScanRelation
        || (plan instanceof InMemoryRelation cache
            && cache.cacheBuilder().isCachedColumnBuffersLoaded());
  }
}
