package dev.slipstream.gpu.compiler.passes;

import dev.slipstream.gpu.compiler.ir.ElementwiseChain;
import dev.slipstream.gpu.compiler.ir.IrBuffer;
import dev.slipstream.gpu.compiler.ir.Operation;
import dev.slipstream.gpu.compiler.ir.Operation.Chained;
import dev.slipstream.gpu.compiler.ir.Operation.Pointwise;
import dev.slipstream.gpu.compiler.ir.Operation.Product;
import dev.slipstream.gpu.compiler.ir.Operation.Rows;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;
import org.jspecify.annotations.Nullable;

/**
 * Drops unused operations, gathers element-wise ones into chains, and hangs each chain on the thin
 * product or row normalization before it, or else on the normalization after it.
 *
 * <p>Fused work takes the place of its last part. That is safe since no buffer is written again
 * once it has been read.
 */
public final class ElementwiseFusion {
  /** Stands among a buffer's readers for whoever takes the plan's outputs. */
  private static final int CALLER = -1;

  private final TreeMap<Integer, Operation> operations = new TreeMap<>();
  private final Map<IrBuffer, Integer> writers = new HashMap<>();
  private final Map<IrBuffer, Set<Integer>> readers = new HashMap<>();

  private ElementwiseFusion(List<Operation> all, List<IrBuffer> results) {
    results.forEach(result -> readersOf(result).add(CALLER));
    for (int place = all.size() - 1; place >= 0; place--) {
      Operation operation = all.get(place);
      if (operation.outputs().stream().anyMatch(readers::containsKey)) {
        put(place, operation);
      }
    }
  }

  public static List<Operation> fuse(List<Operation> operations, List<IrBuffer> results) {
    ElementwiseFusion fusion = new ElementwiseFusion(operations, results);
    for (int place = operations.size() - 1; place >= 0; place--) {
      if (fusion.operations.get(place) instanceof Pointwise last) {
        fusion.gather(place, last);
      }
    }
    for (int place = 0; place < operations.size(); place++) {
      if (fusion.operations.get(place) instanceof Rows rows) {
        fusion.takeChainBefore(place, rows);
      }
    }
    return List.copyOf(fusion.operations.values());
  }

  /** Grows a chain backwards. Later writers are tried first, as they may read the earlier. */
  private void gather(int place, Pointwise last) {
    TreeMap<Integer, Pointwise> group = new TreeMap<>(Map.of(place, last));
    TreeSet<Integer> candidates = new TreeSet<>(writersOf(last));
    List<Integer> heads = new ArrayList<>();
    while (!candidates.isEmpty()) {
      int candidate = candidates.last();
      candidates.remove(candidate);
      if (!(operations.get(candidate) instanceof Operation.Single writer)
          || !isPrivate(writer.out(), group)) {
        continue;
      }
      if (writer instanceof Pointwise pointwise) {
        group.put(candidate, pointwise);
        if (ElementwiseChain.of(List.copyOf(group.values()), null).isPresent()) {
          candidates.addAll(writersOf(pointwise));
        } else {
          group.remove(candidate);
        }
      } else {
        heads.add(candidate);
      }
    }
    List<Pointwise> members = List.copyOf(group.values());
    group.keySet().forEach(this::remove);
    for (int head : heads) {
      Optional<Operation> fused = withChainAfter(operations.get(head), members, last.out());
      if (fused.isPresent()) {
        remove(head);
        put(place, fused.get());
        return;
      }
    }
    put(place, new Chained(ElementwiseChain.of(members, null).orElseThrow(), last.out()));
  }

  private static Optional<Operation> withChainAfter(
      @Nullable Operation head, List<Pointwise> members, IrBuffer out) {
    if (head instanceof Rows r && r.after().equals(ElementwiseChain.EMPTY)) {
      return ElementwiseChain.of(members, r.out())
          .map(after -> new Rows(r.before(), r.kind(), r.width(), r.epsilon(), after, out));
    }
    if (head instanceof Product p && p.byDots() && p.after().equals(ElementwiseChain.EMPTY)) {
      return ElementwiseChain.of(members, p.out())
          .map(after -> new Product(p.a(), p.b(), p.m(), p.n(), p.k(), p.alpha(), after, out));
    }
    return Optional.empty();
  }

  private void takeChainBefore(int place, Rows rows) {
    IrBuffer in = rows.before().buffers().get(0);
    Integer writer = writers.get(in);
    if (writer != null
        && operations.get(writer) instanceof Chained chained
        && readersOf(in).size() == 1
        && !rows.after().buffers().contains(in)) {
      remove(writer);
      remove(place);
      put(
          place,
          new Rows(
              chained.chain(),
              rows.kind(),
              rows.width(),
              rows.epsilon(),
              rows.after(),
              rows.out()));
    }
  }

  /** Whether only the group reads a buffer, and each element only at its own position. */
  private boolean isPrivate(IrBuffer buffer, Map<Integer, Pointwise> group) {
    return group.keySet().containsAll(readersOf(buffer))
        && group.values().stream()
            .allMatch(
                member ->
                    member.operands().stream()
                        .filter(operand -> operand.buffer() == buffer)
                        .allMatch(operand -> operand.isWhole(member.out().count())));
  }

  private List<Integer> writersOf(Operation reader) {
    return reader.inputs().stream().filter(writers::containsKey).map(writers::get).toList();
  }

  private Set<Integer> readersOf(IrBuffer buffer) {
    return readers.computeIfAbsent(buffer, key -> new HashSet<>());
  }

  private void put(int place, Operation operation) {
    operations.put(place, operation);
    operation.inputs().forEach(input -> readersOf(input).add(place));
    operation.outputs().forEach(output -> writers.put(output, place));
  }

  private void remove(int place) {
    Operation operation = Objects.requireNonNull(operations.remove(place));
    operation.inputs().forEach(input -> readersOf(input).remove(place));
    operation.outputs().forEach(writers::remove);
  }
}
