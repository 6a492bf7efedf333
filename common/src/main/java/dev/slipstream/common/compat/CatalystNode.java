package dev.slipstream.common.compat;

import java.util.List;
import org.jspecify.annotations.Nullable;

/** What a Scala case class gets for free, and Catalyst needs to print, compare and copy a node. */
public interface CatalystNode extends scala.Product {
  /** The arguments of the class's public constructor, in order. Catalyst copies by reflection. */
  List<Object> fields();

  @Override
  default int productArity() {
    return fields().size();
  }

  @Override
  default Object productElement(int index) {
    return fields().get(index);
  }

  @Override
  default boolean canEqual(@Nullable Object other) {
    return getClass().isInstance(other);
  }

  default boolean hasFieldsOf(@Nullable Object other) {
    return other instanceof CatalystNode node && canEqual(node) && fields().equals(node.fields());
  }
}
