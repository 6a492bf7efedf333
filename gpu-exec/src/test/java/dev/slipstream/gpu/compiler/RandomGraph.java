package dev.slipstream.gpu.compiler;

import dev.slipstream.gpu.compiler.ir.DimensionMath;
import dev.slipstream.model.onnx.ModelWriter;
import dev.slipstream.model.tensor.ElementType;
import dev.slipstream.model.tensor.Shape;
import dev.slipstream.model.tensor.Tensor;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.SplittableRandom;
import java.util.function.UnaryOperator;
import java.util.stream.IntStream;

/**
 * A seeded model with its inputs. Every step is well conditioned, and those that jump, such as a
 * comparison, only read values that no rounding has touched. So two right engines must agree.
 */
final class RandomGraph {
  private static final int[] OPSETS = {11, 13, 17, 18, 20};
  private static final int[] SIZES = {1, 2, 3, 5, 8, 17, 33, 40, 70, 130};
  private static final int MAX_ELEMENTS = 6000;

  private record Item(String name, Shape shape, boolean exact) {}

  final ModelWriter model;
  final List<Tensor> inputs = new ArrayList<>();

  private final Random random;
  private final int opset;
  private final List<Item> items = new ArrayList<>();

  RandomGraph(long seed) {
    random = new Random(new SplittableRandom(seed).nextLong());
    opset = OPSETS[random.nextInt(OPSETS.length)];
    model = new ModelWriter(opset);
    long[] dimensions = new long[1 + random.nextInt(4)];
    do {
      Arrays.setAll(dimensions, axis -> size());
    } while (DimensionMath.count(dimensions) > MAX_ELEMENTS);
    items.add(input(dimensions));
    List<UnaryOperator<Item>> steps =
        List.of(
            this::unary,
            this::unary,
            this::binary,
            this::binary,
            this::binary,
            this::product,
            this::normalize,
            this::reduce,
            this::move,
            this::select);
    for (int left = 2 + random.nextInt(25); left > 0; left--) {
      Item from =
          items.get(random.nextInt(4) > 0 ? items.size() - 1 : random.nextInt(items.size()));
      Item next = pick(steps).apply(from);
      if (next.shape.elements() <= MAX_ELEMENTS) {
        items.add(next);
      }
    }
    for (int i = 0; i < items.size(); i++) {
      if (i == items.size() - 1 || random.nextInt(8) == 0) {
        model.output(model.node("Identity", items.get(i).name), ElementType.FLOAT);
      }
    }
  }

  /** In eighths, so that there are ties. */
  private Item input(long... dimensions) {
    Shape shape = Shape.of(dimensions);
    double[] values = random.ints(shape.elements(), -16, 17).mapToDouble(i -> i / 8.0).toArray();
    inputs.add(TestTensors.of(ElementType.FLOAT, shape, values));
    return new Item(model.input(ElementType.FLOAT, shape), shape, true);
  }

  private Item unary(Item x) {
    String name =
        switch (random.nextInt(7)) {
          case 0 -> model.node(pick(List.of("Sqrt", "Log", "Reciprocal")), positive(x));
          case 1 -> model.node("Exp", model.node("Tanh", x.name));
          case 2 -> model.node("Pow", model.node("Tanh", x.name), number(2 + random.nextInt(3)));
          case 3 -> model.node("Clip", x.name, number(-1), random.nextBoolean() ? "" : number(0.7));
          case 4 ->
              opset < 20
                  ? model.node("Erf", x.name)
                  : model.node(
                      "Gelu", Map.of("approximate", pick(List.of("none", "tanh"))), x.name);
          default ->
              model.node(
                  pick(
                      List.of(
                          "Relu", "Neg", "Sigmoid", "Softplus", "Elu", "LeakyRelu", "HardSigmoid")),
                  x.name);
        };
    return new Item(name, x.shape, false);
  }

  private Item binary(Item x) {
    List<Item> alike = items.stream().filter(item -> item.shape.equals(x.shape)).toList();
    long[] part =
        Arrays.stream(x.shape.toArray())
            .skip(random.nextInt(x.shape.rank() + 1))
            .map(size -> random.nextInt(3) == 0 ? 1 : size)
            .toArray();
    Item y =
        switch (random.nextInt(4)) {
          case 0 -> input(part);
          case 1 -> new Item(weights(1, part), Shape.of(part), true);
          default -> pick(alike);
        };
    String operator = pick(List.of("Add", "Sub", "Mul", "Div", "Max", "Min"));
    String other =
        switch (operator) {
          case "Div" -> positive(y);
          case "Mul" -> model.node("Tanh", y.name);
          default -> y.name;
        };
    boolean swap = !operator.equals("Div") && random.nextBoolean();
    return new Item(
        model.node(operator, swap ? other : x.name, swap ? x.name : other), x.shape, false);
  }

  private Item product(Item x) {
    long[] from = x.shape.toArray();
    int last = from.length - 1;
    long n = size();
    if (from.length == 2 && random.nextBoolean()) {
      int transposeA = random.nextInt(2);
      int transposeB = random.nextInt(2);
      long k = from[1 - transposeA];
      long[] right = transposeB == 1 ? new long[] {n, k} : new long[] {k, n};
      String b = random.nextBoolean() ? input(right).name : weights(1, right);
      Map<String, ?> attributes =
          Map.of("transA", transposeA, "transB", transposeB, "alpha", 1f / k, "beta", 0.5f);
      String name = model.node("Gemm", attributes, x.name, b, weights(1, n));
      return new Item(name, Shape.of(from[transposeA], n), false);
    }
    long[] right = {from[last], n};
    if (from.length > 2 && random.nextBoolean()) {
      right = new long[] {from[last - 2], from[last], n};
    }
    String name = model.node("MatMul", x.name, weights(1 / Math.sqrt((double) from[last]), right));
    return new Item(name, Shape.of(DimensionMath.with(from, last, n)), false);
  }

  private Item normalize(Item x) {
    int axis = random.nextInt(x.shape.rank());
    long[] row = Arrays.copyOfRange(x.shape.toArray(), axis, x.shape.rank());
    String name;
    if (random.nextBoolean()) {
      name = model.node(pick(List.of("Softmax", "LogSoftmax")), Map.of("axis", axis), x.name);
    } else if (opset >= 17 && random.nextBoolean()) {
      Map<String, ?> attributes = Map.of("axis", axis, "epsilon", 0.5f);
      name = model.node("LayerNormalization", attributes, x.name, weights(1, row), weights(1, row));
    } else {
      // A layer norm only if the axes are the last ones, and both the same.
      int other = random.nextInt(4) == 0 ? random.nextInt(x.shape.rank()) : axis;
      String centered = model.node("Sub", x.name, reduce("ReduceMean", x.name, axis));
      String variance = reduce("ReduceMean", model.node("Pow", centered, number(2)), other);
      name =
          model.node("Div", centered, model.node("Sqrt", model.node("Add", variance, number(0.5))));
    }
    return new Item(name, x.shape, false);
  }

  private Item reduce(Item x) {
    String operator = pick(List.of("ReduceMean", "ReduceL2", "ReduceMax", "ReduceMin"));
    long[] axes = random.longs(2, 0, x.shape.rank()).distinct().toArray();
    String name = reduce(operator, x.name, axes);
    if (random.nextBoolean()) {
      return new Item(model.node("Sub", x.name, model.node("Tanh", name)), x.shape, false);
    }
    long[] dimensions = x.shape.toArray();
    Arrays.stream(axes).forEach(axis -> dimensions[(int) axis] = 1);
    return new Item(name, Shape.of(dimensions), false);
  }

  private String reduce(String operator, String input, long... axes) {
    return opset >= 18
        ? model.node(operator, input, longs(axes))
        : model.node(operator, Map.of("axes", Arrays.stream(axes).boxed().toList()), input);
  }

  private Item move(Item x) {
    long[] from = x.shape.toArray();
    int axis = random.nextInt(from.length);
    long[] to = from.clone();
    String name;
    switch (random.nextInt(6)) {
      case 0 -> {
        List<Integer> order = new ArrayList<>(IntStream.range(0, from.length).boxed().toList());
        Collections.shuffle(order, random);
        Arrays.setAll(to, i -> from[order.get(i)]);
        // ONNX Runtime's optimizer takes any Transpose before a Gemm for a swap of both axes.
        name =
            order.equals(List.of(0, 1))
                ? model.node("Identity", x.name)
                : model.node("Transpose", Map.of("perm", order), x.name);
      }
      case 1 -> {
        long step = pick(List.of(1, 2, -1, -3));
        long start = random.nextInt((int) from[axis]);
        to[axis] = (step > 0 ? from[axis] - start - 1 : start) / Math.abs(step) + 1;
        name =
            model.node("Slice", x.name, longs(start), longs(step * 9999), longs(axis), longs(step));
      }
      case 2 -> {
        to[axis] += 2;
        String extra = input(DimensionMath.with(from, axis, 2)).name;
        name = model.node("Concat", Map.of("axis", axis), extra, x.name);
      }
      case 3 -> {
        to[axis] = 1 + random.nextInt(5);
        String indexes = longs(random.longs(to[axis], -from[axis], from[axis]).toArray());
        name = model.node("Gather", Map.of("axis", axis), x.name, indexes);
      }
      case 4 -> {
        String size = model.node("Gather", model.node("Shape", x.name), longs(axis));
        to = new long[] {x.shape.elements() / from[axis], from[axis]};
        name =
            model.node("Reshape", x.name, model.node("Concat", Map.of("axis", 0), longs(-1), size));
      }
      default -> {
        Arrays.setAll(to, i -> from[i] == 1 ? 3 : from[i]);
        name = model.node("Expand", x.name, longs(to));
      }
    }
    return new Item(name, Shape.of(to), x.exact);
  }

  private Item select(Item any) {
    Item x = pick(items.stream().filter(Item::exact).toList());
    int axis = random.nextInt(x.shape.rank());
    if (random.nextBoolean()) {
      Map<String, ?> attributes =
          opset < 12
              ? Map.of("axis", axis)
              : Map.of("axis", axis, "select_last_index", random.nextInt(2));
      String best = model.node(pick(List.of("ArgMax", "ArgMin")), attributes, x.name);
      model.output(model.node("Mod", model.node("Neg", best), longs(7)), ElementType.INT64);
      String small = model.node("Less", x.name, model.node("Cast", Map.of("to", 1), best));
      return new Item(
          model.node("Where", small, model.node("Floor", x.name), x.name), x.shape, true);
    }
    long k = 1 + random.nextInt((int) x.shape.get(axis));
    Map<String, ?> attributes = Map.of("axis", axis, "largest", random.nextInt(2));
    List<String> top = model.node("TopK", 2, attributes, x.name, longs(k));
    model.output(top.get(1), ElementType.INT64);
    return new Item(top.get(0), Shape.of(DimensionMath.with(x.shape.toArray(), axis, k)), true);
  }

  private String positive(Item x) {
    return model.node("Add", model.node("Abs", x.name), number(1));
  }

  private String weights(double size, long... dimensions) {
    return model.constant(TestTensors.random(random, size, dimensions));
  }

  private String number(double value) {
    return model.constant(TestTensors.scalar(value));
  }

  private String longs(long... values) {
    return model.constant(TestTensors.longs(values));
  }

  private long size() {
    return SIZES[random.nextInt(SIZES.length)];
  }

  private <T> T pick(List<T> options) {
    return options.get(random.nextInt(options.size()));
  }
}
