package dev.slipstream.common.compat;

import org.apache.spark.sql.execution.SparkPlan;
import org.apache.spark.sql.execution.UnaryExecNode;
import scala.collection.IndexedSeq;

/** An operator of Spark 3.5 with one child. */
public abstract class CompatUnaryExec extends SparkPlan implements UnaryExecNode {
  private static final long serialVersionUID = 1;

  @Override
  public final SparkPlan withNewChildrenInternal(IndexedSeq<SparkPlan> children) {
    return withNewChildInternal(children.head());
  }
}
