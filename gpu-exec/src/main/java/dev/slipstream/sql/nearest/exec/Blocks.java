package dev.slipstream.sql.nearest.exec;

import dev.slipstream.common.compat.ScalaCollections;
import java.util.List;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.Supplier;
import org.apache.spark.sql.catalyst.InternalRow;
import org.jspecify.annotations.Nullable;
import scala.collection.AbstractIterator;
import scala.collection.Iterator;

/**
 * One side as a task passes over it, a block at a time. A side that fits one block is read, and
 * prepared for the search, only once.
 */
final class Blocks<T> {
  private final Supplier<Iterator<InternalRow>> source;
  private final BlockReader reader;
  private final Function<RowBlock, T> prepare;
  private final Consumer<T> discard;
  private @Nullable T current;
  private boolean isWhole;

  Blocks(
      Supplier<Iterator<InternalRow>> source,
      BlockReader reader,
      Function<RowBlock, T> prepare,
      Consumer<T> discard) {
    this.source = source;
    this.reader = reader;
    this.prepare = prepare;
    this.discard = discard;
  }

  boolean isWhole() {
    return isWhole;
  }

  void limitTo(long bytes) {
    reader.limitTo(bytes);
  }

  /** Each block is valid until the next is asked for. */
  Iterator<T> pass() {
    if (isWhole && current != null) {
      return ScalaCollections.iterator(List.of(current));
    }
    Iterator<InternalRow> rows = source.get();
    return new AbstractIterator<>() {
      private long rowsRead;

      @Override
      public boolean hasNext() {
        return rows.hasNext();
      }

      @Override
      public T next() {
        release();
        RowBlock block = reader.read(rows, rowsRead);
        isWhole = rowsRead == 0 && !rows.hasNext();
        rowsRead += block.size();
        T prepared = prepare.apply(block);
        current = prepared;
        return prepared;
      }
    };
  }

  void release() {
    if (current != null) {
      discard.accept(current);
      current = null;
    }
    reader.releaseBlock();
  }
}
