package dev.slipstream.gpu.compiler.ir;

import dev.slipstream.gpu.plan.KernelArgument;
import dev.slipstream.model.tensor.ElementType;
import dev.slipstream.model.tensor.Float16;
import dev.slipstream.model.tensor.Tensor;
import java.nio.ByteBuffer;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.WeakHashMap;

/** Keeps one copy of each constant that a program's plans read. Any thread may use it. */
public final class WeightPool {
  private static final int HASHED_BYTES = 1024;

  /** Hashes only the start, since every plan looks up all of a model's weights. */
  private record Content(ByteBuffer bytes) {
    @Override
    public int hashCode() {
      return bytes.slice(0, Math.min(bytes.limit(), HASHED_BYTES)).hashCode();
    }

    @Override
    public boolean equals(Object other) {
      return other instanceof Content content && bytes.equals(content.bytes);
    }
  }

  private final Map<Content, KernelArgument.Weights> weights = new HashMap<>();
  private final Map<IrBuffer, Map<StridedLayout, IrBuffer>> rearranged = new WeakHashMap<>();
  private final Map<IrBuffer, IrBuffer> halved = new WeakHashMap<>();

  /** By the first part, and then by the others, so that a key never holds itself. */
  private final Map<IrBuffer, Map<List<IrBuffer>, IrBuffer>> joined = new WeakHashMap<>();

  public synchronized KernelArgument.Weights weights(IrBuffer constant) {
    Tensor tensor = constant.tensor();
    return weights.computeIfAbsent(
        new Content(tensor.bytes()), key -> new KernelArgument.Weights(tensor));
  }

  /** The bits of a constant's floats as fp16. */
  public synchronized IrBuffer halve(IrBuffer constant) {
    return halved.computeIfAbsent(
        constant,
        key -> {
          IrBuffer copy = IrBuffer.constant(ElementType.INT16, constant.count());
          for (int i = 0; i < copy.count(); i++) {
            float weight = (float) constant.getDouble(i);
            if (!Float16.staysFinite(weight)) {
              throw new LoweringException("its weight " + weight + " does not fit fp16");
            }
            copy.setLong(i, Float16.narrow(weight));
          }
          return copy;
        });
  }

  /** Constants of floats, one after another. */
  public synchronized IrBuffer join(List<IrBuffer> parts) {
    return joined
        .computeIfAbsent(parts.get(0), key -> new HashMap<>())
        .computeIfAbsent(
            List.copyOf(parts.subList(1, parts.size())),
            key -> IrBuffer.of(Tensor.concat(parts.stream().map(IrBuffer::tensor).toList())));
  }

  /** A constant's elements in another order, worked out once for all plans. */
  public synchronized IrBuffer rearrange(Operand constant) {
    IrBuffer source = constant.buffer();
    return rearranged
        .computeIfAbsent(source, key -> new HashMap<>())
        .computeIfAbsent(
            constant.layout(),
            key -> {
              IrBuffer copy = IrBuffer.constant(source.type(), source.count());
              ConstantFolding.copy(constant, Operand.whole(copy), copy.count());
              return copy;
            });
  }
}
