package dev.slipstream.model.ports;

import dev.slipstream.model.analysis.ValueLayout;
import dev.slipstream.model.onnx.GraphEditor;
import dev.slipstream.model.onnx.OnnxDataTypes;
import dev.slipstream.model.onnx.OnnxGraph;
import dev.slipstream.model.onnx.OnnxModel;
import dev.slipstream.model.onnx.OnnxNode;
import dev.slipstream.model.onnx.ValueInfo;
import dev.slipstream.model.onnx.proto.TypeProto;
import dev.slipstream.model.tensor.ElementType;
import dev.slipstream.model.tensor.Shape;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Function;
import java.util.stream.LongStream;

/**
 * Gives each output a first dimension that is the batch, and the rank that it really has. An output
 * that can be read as it is declared stays as it is.
 */
final class OutputShapeAdapter {
  private static final int OPSET_OF_EXPAND = 8;

  private final GraphEditor editor;
  private final OnnxGraph graph;
  private final Map<String, OnnxNode> producers;
  private final Function<String, Optional<ValueLayout>> layouts;

  OutputShapeAdapter(GraphEditor editor, OnnxModel model) {
    this.editor = editor;
    graph = model.graph();
    producers = graph.producers();
    layouts = ValueLayout.in(model);
  }

  /** Returns whether anything has changed. */
  boolean adapt() {
    boolean changed = false;
    for (int index = 0; index < graph.outputs().size() && !graph.inputs().isEmpty(); index++) {
      Optional<TypeProto> type = adapt(graph.outputs().get(index));
      type.ifPresent(editor.graph().getOutputBuilder(index)::setType);
      changed |= type.isPresent();
    }
    return changed;
  }

  /** Returns the output's new type. */
  private Optional<TypeProto> adapt(ValueInfo output) {
    OnnxNode node = producers.get(output.name());
    if (node == null) {
      return Optional.empty();
    }
    if (node.operator().equals("ZipMap") && node.inputs().size() == 1) {
      return unzip(output.name(), node.inputs().get(0));
    }
    return OnnxDataTypes.elementType(output.dataType())
        .flatMap(
            type ->
                layouts
                    .apply(output.name())
                    .flatMap(layout -> reshape(output, layout))
                    .map(rank -> openTensor(type, rank)));
  }

  /** A multi-label forest's ZipMap gets [labels, rows, classes], which no runtime can zip. */
  private Optional<TypeProto> unzip(String output, String scores) {
    return layouts
        .apply(scores)
        .filter(layout -> layout.shape().rank() == 3 && layout.batchAxis() == 1)
        .map(
            layout -> {
              editor.replaceNodes(node -> node.getOutputList().contains(output), node -> {});
              moveBatchFirst(output, scores, layout);
              return openTensor(ElementType.FLOAT, 3);
            });
  }

  /** Returns the output's new rank. */
  private Optional<Integer> reshape(ValueInfo output, ValueLayout layout) {
    String name = output.name();
    Shape shape = layout.shape();
    if (shape.rank() == 0) {
      return Optional.empty();
    }
    if (shape.get(0) == 1) {
      // Converters declare one value a row for several targets or labels.
      boolean declaresOne =
          output
              .shape()
              .filter(declared -> declared.rank() > 0 && isOneValue(declared.row()))
              .isPresent();
      boolean isWider = layout.batchAxis() == 0 && !isOneValue(shape);
      return Optional.of(shape.rank()).filter(any -> declaresOne && isWider);
    }
    if (layout.batchAxis() > 0 && shape.get(layout.batchAxis()) > 1) {
      return Optional.empty();
    }
    editor.raiseOpsetTo(OPSET_OF_EXPAND);
    String value = editor.detach(List.of(name)).apply(name);
    if (layout.batchAxis() == ValueLayout.NO_ROWS) {
      // Such as the class labels. Each row gets them all.
      editor.nodeTo(
          name,
          "Expand",
          List.of(value, rowsAnd(LongStream.generate(() -> 1).limit(shape.rank()).toArray())));
      return Optional.of(shape.rank() + 1);
    }
    if (layout.batchAxis() == 0) {
      // A multi-target network's answers, as one column.
      editor.nodeTo(name, "Reshape", List.of(value, rowsAnd(-1)));
      return Optional.of(2);
    }
    moveBatchFirst(name, value, layout);
    return Optional.of(shape.rank());
  }

  private void moveBatchFirst(String output, String value, ValueLayout layout) {
    List<Long> axes =
        LongStream.concat(
                LongStream.of(layout.batchAxis()), LongStream.range(0, layout.shape().rank()))
            .distinct()
            .boxed()
            .toList();
    editor.nodeTo(
        output, "Transpose", List.of(value), OnnxDataTypes.integersAttribute("perm", axes));
  }

  /** A shape that starts with the size of the batch. */
  private String rowsAnd(long... sizes) {
    String shape = editor.node("Shape", List.of(graph.inputs().get(0).name()));
    String rows = editor.first(shape, 0);
    return editor.node(
        "Concat", List.of(rows, editor.integers(sizes)), OnnxDataTypes.integerAttribute("axis", 0));
  }

  private static boolean isOneValue(Shape shape) {
    return shape.dimensions().stream().allMatch(size -> size == 1);
  }

  private static TypeProto openTensor(ElementType type, int rank) {
    return OnnxDataTypes.tensorOf(type, new Shape(Collections.nCopies(rank, Shape.ANY)));
  }
}
