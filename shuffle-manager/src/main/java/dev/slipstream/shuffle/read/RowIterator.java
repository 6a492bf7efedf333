package dev.slipstream.shuffle.read;

import java.nio.ByteBuffer;
import java.util.NoSuchElementException;
import org.apache.spark.TaskContext;
import org.apache.spark.sql.catalyst.expressions.UnsafeRow;
import org.apache.spark.unsafe.Platform;
import scala.Tuple2;
import scala.collection.AbstractIterator;

/**
 * Yields Spark SQL's rows with no stream and, mostly, no copy: one reused row points into the
 * frame.
 *
 * <p>As in stock Spark, a row stays valid through {@code hasNext()}, and the last one for ever. So
 * a frame's last row is copied out before the frame can be replaced.
 */
final class RowIterator extends AbstractIterator<Tuple2<Object, Object>> {
  private final BlockCursor cursor;
  private final TaskContext context;
  private final UnsafeRow row;
  private final Tuple2<Object, Object> pair;
  private byte[] spare = new byte[1024];

  RowIterator(BlockCursor cursor, int numFields, TaskContext context) {
    this.cursor = cursor;
    this.context = context;
    cursor.joinBlocks();
    row = new UnsafeRow(numFields);
    pair = new Tuple2<>(0, row);
  }

  @Override
  public boolean hasNext() {
    context.killTaskIfInterrupted();
    return cursor.hasBytes();
  }

  @Override
  public Tuple2<Object, Object> next() {
    if (!cursor.hasBytes()) {
      throw new NoSuchElementException();
    }
    cursor.countRecord();
    int start = cursor.position + Integer.BYTES;
    if (start < cursor.limit) {
      long offset = (long) Platform.BYTE_ARRAY_OFFSET + start;
      int size = Integer.reverseBytes(Platform.getInt(cursor.bytes, offset - Integer.BYTES));
      if (size >= 0 && size < cursor.limit - start) {
        row.pointTo(cursor.bytes, offset, size);
        cursor.position = start + size;
        return pair;
      }
    }
    copyRow();
    return pair;
  }

  private void copyRow() {
    readFully(Integer.BYTES);
    int size = ByteBuffer.wrap(spare).getInt();
    if (size < 0) {
      throw new IllegalStateException(
          "a shuffle block is damaged: it has a row of " + size + " bytes");
    }
    if (spare.length < size) {
      spare = new byte[size];
    }
    readFully(size);
    row.pointTo(spare, Platform.BYTE_ARRAY_OFFSET, size);
  }

  private void readFully(int length) {
    for (int done = 0; done < length; ) {
      int count = cursor.read(spare, done, length - done);
      if (count < 0) {
        throw new IllegalStateException("a shuffle block is damaged: it ends inside a row");
      }
      done += count;
    }
  }
}
