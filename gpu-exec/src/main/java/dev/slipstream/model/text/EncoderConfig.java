package dev.slipstream.model.text;

import dev.slipstream.model.onnx.GraphEditor;
import dev.slipstream.model.onnx.OnnxDataTypes;
import dev.slipstream.model.onnx.OnnxModel;
import dev.slipstream.model.tensor.ElementType;
import dev.slipstream.model.tensor.ModelPort;
import dev.slipstream.model.tensor.ModelSignature;
import dev.slipstream.model.tensor.Shape;
import java.io.IOException;
import java.io.OutputStream;
import java.io.Serializable;
import java.util.List;
import java.util.function.Function;
import java.util.stream.Stream;

/**
 * How to get an answer from a model of text: all that a folder and a call say, except for the
 * weights and the vocabulary.
 *
 * @param inputs the model's, in its order
 * @param paddingId by which a decoder finds a row's last token, whatever the mask says
 * @param firstPosition the position id of a row's first token
 * @param typed whether the model was trained with the tokens' types, and not with zeros for them
 */
public record EncoderConfig(
    List<ModelPort> inputs,
    TokenizerConfig tokens,
    int paddingId,
    int firstPosition,
    boolean typed,
    Head head)
    implements Serializable {
  static final String IDS = "input_ids";
  static final String MASK = "attention_mask";
  static final String TYPES = "token_type_ids";
  static final String POSITIONS = "position_ids";

  public EncoderConfig {
    inputs = List.copyOf(inputs);
  }

  /** That of a {@link TextEngine}. */
  public ModelSignature signature() {
    List<ModelPort> texts =
        Stream.of("text", "text_pair")
            .limit(tokens.texts())
            .map(name -> new ModelPort(name, ElementType.STRING, Shape.of(Shape.ANY)))
            .toList();
    return new ModelSignature(texts, head.outputs());
  }

  /**
   * Writes the model that is to run, whose one output is the head's.
   *
   * @param files by name, those that {@link EncoderFolder} has attached
   */
  public void writeModel(byte[] original, Function<String, byte[]> files, OutputStream out)
      throws IOException {
    GraphEditor editor = new GraphEditor(original, "head");
    FirstTokenPruner.prune(editor, OnnxModel.parse(original), head);
    LayerNormExpander.expand(editor);
    String vectors = head.appendTo(editor, files);
    editor
        .graph()
        .clearOutput()
        .addOutputBuilder()
        .setName(vectors)
        .setType(OnnxDataTypes.tensorOf(ElementType.FLOAT));
    editor.build().writeTo(out);
  }

  int maskIndex() {
    return inputs.stream().map(ModelPort::name).toList().indexOf(MASK);
  }

  /** The size that the model fixes for this axis of its inputs, or {@link Shape#ANY}. */
  long fixed(int axis) {
    return fixed(inputs, axis);
  }

  static long fixed(List<ModelPort> inputs, int axis) {
    return inputs.stream().mapToLong(input -> input.shape().get(axis)).max().orElse(Shape.ANY);
  }
}
