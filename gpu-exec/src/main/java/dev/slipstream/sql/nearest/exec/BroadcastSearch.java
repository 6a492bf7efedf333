package dev.slipstream.sql.nearest.exec;

import dev.slipstream.common.compat.ScalaCollections;
import java.util.Arrays;
import java.util.List;
import org.apache.spark.PartitionEvaluator;
import org.apache.spark.PartitionEvaluatorFactory;
import org.apache.spark.broadcast.Broadcast;
import org.apache.spark.sql.catalyst.InternalRow;

/** What a task needs to search its partition of one side against a broadcast of the other. */
record BroadcastSearch(SearchSpec spec, Broadcast<InternalRow[]> broadcast)
    implements PartitionEvaluatorFactory<InternalRow, InternalRow> {
  @Override
  public PartitionEvaluator<InternalRow, InternalRow> createEvaluator() {
    return (partition, inputs) -> {
      List<InternalRow> rows = Arrays.asList(broadcast.value());
      return spec.replication() == Replication.BROADCAST_ITEMS
          ? new PartitionSearch(spec, inputs::head, () -> ScalaCollections.iterator(rows))
              .wholeLists(rows)
          : new PartitionSearch(spec, () -> ScalaCollections.iterator(rows), inputs::head)
              .partialLists(partition == 0);
    };
  }
}
