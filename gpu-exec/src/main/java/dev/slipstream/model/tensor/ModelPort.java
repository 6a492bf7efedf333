package dev.slipstream.model.tensor;

import java.io.Serializable;
import java.util.List;

/**
 * An input or output of a model. Its first dimension is the batch.
 *
 * @param mapKeys set for a map, which travels as values of shape [rows, keys]; each key is a {@code
 *     String}, or each a {@code Long}
 */
public record ModelPort(String name, ElementType type, Shape shape, List<Serializable> mapKeys)
    implements Serializable {
  public ModelPort {
    mapKeys = List.copyOf(mapKeys);
  }

  public ModelPort(String name, ElementType type, Shape shape) {
    this(name, type, shape, List.of());
  }

  /** How many levels of arrays a row's value has in SQL. */
  public int arrayLevels() {
    boolean oneValue = shape.dimensions().stream().skip(1).allMatch(size -> size == 1);
    return oneValue ? 0 : shape.rank() - 1;
  }
}
