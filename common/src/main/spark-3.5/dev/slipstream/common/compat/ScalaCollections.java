package dev.slipstream.common.compat;

import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import scala.collection.Iterator;
import scala.collection.JavaConverters;
import scala.collection.immutable.Seq;

/** Between Java's collections and Scala 2.12's. */
public final class ScalaCollections {
  private ScalaCollections() {}

  public static <T> Seq<T> of(Collection<? extends T> items) {
    return JavaConverters.asScalaBuffer(new ArrayList<T>(items)).toList();
  }

  public static <T> List<T> toList(scala.collection.Seq<T> seq) {
    return List.copyOf(JavaConverters.seqAsJavaList(seq));
  }

  public static <T> Iterator<T> iterator(List<T> items) {
    return JavaConverters.asScalaIterator(items.iterator());
  }

  public static <K, V> scala.collection.immutable.Map<K, V> map(Map<K, V> entries) {
    return JavaConverters.mapAsScalaMap(entries).toMap(scala.Predef.$conforms());
  }
}
