package dev.slipstream.sql.nearest.exec;

import dev.slipstream.common.compat.ScalaCollections;
import java.io.Serializable;
import java.util.Arrays;
import java.util.List;
import org.apache.spark.Dependency;
import org.apache.spark.NarrowDependency;
import org.apache.spark.Partition;
import org.apache.spark.TaskContext;
import org.apache.spark.broadcast.Broadcast;
import org.apache.spark.rdd.RDD;
import org.apache.spark.sql.catalyst.InternalRow;
import scala.collection.Iterator;
import scala.collection.immutable.Seq;

/** The side that every task reads whole, as often as it needs. */
sealed interface ReplicatedSide extends Serializable {
  Iterator<InternalRow> rows(TaskContext task);

  /** The stages that must have run first. */
  List<Dependency<?>> dependencies();

  record Broadcasted(Broadcast<InternalRow[]> broadcast) implements ReplicatedSide {
    @Override
    public Iterator<InternalRow> rows(TaskContext task) {
      return ScalaCollections.iterator(Arrays.asList(broadcast.value()));
    }

    @Override
    public List<Dependency<?>> dependencies() {
      return List.of();
    }
  }

  /**
   * It has one partition, or none where Spark has found it empty. Only the driver can list them.
   */
  record Shuffled(RDD<InternalRow> rdd, List<Partition> partitions) implements ReplicatedSide {
    static Shuffled of(RDD<InternalRow> rdd) {
      return new Shuffled(rdd, List.of(rdd.partitions()));
    }

    @Override
    public Iterator<InternalRow> rows(TaskContext task) {
      return ScalaCollections.iterator(partitions)
          .flatMap(partition -> rdd.iterator(partition, task));
    }

    @Override
    public List<Dependency<?>> dependencies() {
      return List.of(
          new NarrowDependency<>(rdd) {
            private static final long serialVersionUID = 1;

            @Override
            public Seq<Object> getParents(int any) {
              return ScalaCollections.of(partitions.stream().map(Partition::index).toList());
            }
          });
    }
  }
}
