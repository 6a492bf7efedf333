package dev.slipstream.model.text;

import dev.slipstream.model.onnx.GraphEditor;
import dev.slipstream.model.onnx.proto.AttributeProto;
import dev.slipstream.model.onnx.proto.NodeProto;
import dev.slipstream.model.tensor.ElementType;
import java.io.IOException;
import java.util.List;
import java.util.Set;
import java.util.stream.Stream;

/**
 * Spells each LayerNormalization out, as exporters did before opset 17. ONNX Runtime's kernel for
 * that operator takes a sixth of MiniLM's time, and its parts a quarter of that. The GPU compiler
 * fuses the parts again.
 */
final class LayerNormExpander {
  private static final float DEFAULT_EPSILON = 1e-5f;

  private LayerNormExpander() {}

  static void expand(GraphEditor editor) throws IOException {
    // In 16 bits, the squares could overflow.
    Set<String> floats = editor.initializersOf(ElementType.FLOAT);
    editor.replaceNodes(
        node ->
            node.getOpType().equals("LayerNormalization")
                && node.getDomain().isEmpty()
                && node.getOutputCount() == 1
                && node.getInputCount() == 3
                && floats.containsAll(node.getInputList().subList(1, 3))
                && attribute(node, "axis").allMatch(axis -> axis.getI() == -1),
        node -> appendParts(editor, node));
  }

  private static void appendParts(GraphEditor editor, NodeProto node) {
    String input = node.getInput(0);
    float epsilon =
        attribute(node, "epsilon").map(AttributeProto::getF).findFirst().orElse(DEFAULT_EPSILON);
    String centered = editor.node("Sub", List.of(input, editor.reduce("ReduceMean", input, -1)));
    String squares = editor.node("Pow", List.of(centered, editor.scalar(2)));
    String variance =
        editor.node(
            "Add", List.of(editor.reduce("ReduceMean", squares, -1), editor.scalar(epsilon)));
    String normal = editor.node("Div", List.of(centered, editor.node("Sqrt", List.of(variance))));
    String scaled = editor.node("Mul", List.of(normal, node.getInput(1)));
    editor.nodeTo(node.getOutput(0), "Add", List.of(scaled, node.getInput(2)));
  }

  private static Stream<AttributeProto> attribute(NodeProto node, String name) {
    return node.getAttributeList().stream().filter(attribute -> attribute.getName().equals(name));
  }
}
