package dev.slipstream.gpu.exec;

import dev.slipstream.gpu.tensor.ElementType;
import dev.slipstream.gpu.tensor.Port;
import dev.slipstream.gpu.tensor.Shape;
import dev.slipstream.gpu.tensor.Signature;
import dev.slipstream.gpu.tensor.Tensor;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.LongSupplier;

/** What all tasks and devices share of one model or kernel program. Any thread may use it. */
final class Workload {
  private final String name;
  private final Signature signature;
  private final Buckets buckets;
  private final Shortage shortage;
  private final Set<Object> announced = ConcurrentHashMap.newKeySet();
  private final AtomicInteger turn = new AtomicInteger();
  private volatile int rowsInShortage;

  Workload(String name, Signature signature, Buckets.Source source, LongSupplier clockNanos) {
    this.name = name;
    this.signature = signature;
    this.buckets = new Buckets(source);
    this.shortage = new Shortage(clockNanos);
  }

  Buckets buckets() {
    return buckets;
  }

  /** Whether the model says how many rows it takes, so that a batch is neither padded nor split. */
  boolean hasFixedRows() {
    return signature.inputs().stream().anyMatch(input -> input.shape().get(0) != Shape.ANY);
  }

  /** Refuses tensors that would put other bytes on the device than the plan expects. */
  void check(List<Tensor> inputs) {
    List<ElementType> expected = signature.inputs().stream().map(Port::type).toList();
    if (!inputs.stream().map(Tensor::type).toList().equals(expected)) {
      throw new IllegalArgumentException(name + " takes " + expected + ", but was given " + inputs);
    }
    if (!inputs.stream().allMatch(input -> hasRowsOf(inputs.get(0), input))) {
      throw new IllegalArgumentException(
          name + " needs the same rows, one or more, in each input, but was given " + inputs);
    }
  }

  /** The most rows that memory has lately allowed in a batch. */
  int rowLimit() {
    return shortage.isRecent() ? rowsInShortage : Buckets.MAX_ROWS;
  }

  void limitRows(int rows) {
    rowsInShortage = rows;
    shortage.note();
  }

  void liftRowLimit() {
    shortage.forget();
  }

  /** True the first time for each topic, so that the log says a thing once. */
  boolean isNews(Object topic) {
    return announced.add(topic);
  }

  /** Each of the choices in turn. */
  <T> T nextOf(List<T> choices) {
    return choices.get(Math.floorMod(turn.getAndIncrement(), choices.size()));
  }

  @Override
  public String toString() {
    return name;
  }

  private static boolean hasRowsOf(Tensor first, Tensor input) {
    return input.shape().rank() > 0 && input.rows() > 0 && input.rows() == first.rows();
  }
}
