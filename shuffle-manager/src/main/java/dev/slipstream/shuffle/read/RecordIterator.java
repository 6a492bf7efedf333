package dev.slipstream.shuffle.read;

import dev.slipstream.common.compat.ScalaCollections;
import dev.slipstream.shuffle.format.ShuffleSerializer;
import java.io.InputStream;
import java.util.List;
import java.util.NoSuchElementException;
import org.apache.spark.TaskContext;
import org.apache.spark.serializer.SerializerInstance;
import scala.Tuple2;
import scala.collection.AbstractIterator;
import scala.collection.Iterator;

/**
 * Yields the records of any serializer: through one stream, or if need be one for each block. To
 * open a stream costs more than to read a tiny block.
 */
final class RecordIterator extends AbstractIterator<Tuple2<Object, Object>> {
  private final BlockCursor cursor;
  private final SerializerInstance serializer;
  private final TaskContext context;
  private final boolean readsAcrossBlocks;
  private Iterator<Tuple2<Object, Object>> records = ScalaCollections.iterator(List.of());

  RecordIterator(BlockCursor cursor, ShuffleSerializer serializer, TaskContext context) {
    this.cursor = cursor;
    this.serializer = serializer.newInstance();
    readsAcrossBlocks = serializer.isRelocatingKryo();
    this.context = context;
  }

  @Override
  public boolean hasNext() {
    context.killTaskIfInterrupted();
    while (!records.hasNext()) {
      if (!cursor.nextBlock()) {
        return false;
      }
      if (readsAcrossBlocks) {
        // No sooner, or moving to the first block would skip them all.
        cursor.joinBlocks();
      }
      InputStream bytes = readsAcrossBlocks ? cursor : new BlockStream(cursor);
      records = serializer.deserializeStream(bytes).asKeyValueIterator();
    }
    return true;
  }

  @Override
  public Tuple2<Object, Object> next() {
    if (!hasNext()) {
      throw new NoSuchElementException();
    }
    cursor.countRecord();
    return records.next();
  }
}
