package dev.slipstream.model.text;

import dev.slipstream.model.onnx.ModelFolder;
import dev.slipstream.model.onnx.OnnxModel;
import dev.slipstream.model.onnx.ValueInfo;
import dev.slipstream.model.tensor.ElementType;
import dev.slipstream.model.tensor.ModelPort;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Stream;

/** Works out from a folder, its graph and a call's options what is left to do after the graph. */
record EmbeddingHeadReader(
    ModelFolder folder,
    ModulesFile modules,
    String modelFile,
    OnnxModel model,
    TextOptions options) {
  static final String POOLED = "sentence_embedding";

  private static final Set<String> NO_EMBEDDINGS = Set.of(ScoreHead.LOGITS, "pooler_output");
  private static final List<String> HIDDEN = List.of("token_embeddings", "last_hidden_state");

  /**
   * @param library the folder's {@code config_sentence_transformers.json}
   * @param files gets the weights that the head needs
   */
  EmbeddingHead read(JsonFile library, int promptTokens, Map<String, byte[]> files)
      throws IOException {
    JsonFile config = JsonFile.optional(folder, modules.poolingFile());
    int skippedTokens = config.flag("include_prompt", true) ? 0 : promptTokens;
    Optional<String> own = ownEmbedding();
    Optional<EmbeddingOutput> done = own.map(name -> EmbeddingOutput.of(model.graph(), name));
    boolean graphIsDense = done.filter(EmbeddingOutput::isDense).isPresent();
    boolean poolsHere =
        own.isEmpty()
            || options.pooling().isPresent()
            || (folder.has(modules.poolingFile()) && tokenVectors().isPresent() && !graphIsDense);
    if (graphIsDense && modules.afterLastDense() == 0 && (poolsHere || modules.exists())) {
      throw new IOException(
          modelFile
              + " ends in a Dense module that "
              + ModulesFile.FILE
              + " does not list, so the folder's pooling, or the call's, would give other vectors");
    }
    String output = poolsHere ? tokenVectors().orElseThrow(this::noTokenVectors) : own.get();
    List<Pooling> poolings = poolsHere ? poolings(config) : List.of();
    if (skippedTokens > 0 && (!poolsHere || poolings.contains(Pooling.CLS))) {
      throw config.fault(
          "has include_prompt false, which "
              + (poolsHere
                  ? "sentence-transformers' versions read differently for CLS pooling"
                  : "the pooling within " + modelFile + " cannot follow"));
    }
    List<EmbeddingHead.VectorLayer> layers =
        layers(poolsHere ? modules.later() : modulesAfter(output, done.orElseThrow()), files);
    Optional<Integer> saved = library.count("truncate_dim").map(Double::intValue);
    options
        .truncateDim()
        .or(() -> saved)
        .ifPresent(dimensions -> layers.add(new EmbeddingHead.Truncate(dimensions)));
    if (options.normalize().orElse(false)) {
      layers.add(new EmbeddingHead.Normalize());
    }
    EmbeddingHead head = new EmbeddingHead(output, poolings, skippedTokens, layers);
    long opset = model.opset();
    if (opset < head.leastOpset()) {
      throw new IOException(
          "%s has opset %d, and this pooling or truncate_dim needs %d; export it again"
              .formatted(modelFile, opset, head.leastOpset()));
    }
    return head;
  }

  private IOException noTokenVectors() {
    boolean classifies = ScoreHead.logitsOf(model.signature()).isPresent();
    return new IOException(
        modelFile
            + " has no output of floats for each token, such as last_hidden_state"
            + (classifies ? "; it is a model for rerank_text or classify_text" : ""));
  }

  private List<Pooling> poolings(JsonFile config) throws IOException {
    if (options.pooling().isPresent()) {
      return List.of(options.pooling().get());
    }
    if (!folder.has(modules.poolingFile())) {
      throw new IOException(
          "it has no %s, and %s has no output %s, so its pooling is unknown; add pooling => 'mean', pooling => 'cls' or whichever the model's makers say"
              .formatted(modules.poolingFile(), modelFile, POOLED));
    }
    return Pooling.listedIn(config);
  }

  private Optional<String> tokenVectors() {
    return Stream.concat(
            floats().filter(port -> HIDDEN.contains(port.name()) && !hasOtherRank(port.name(), 3)),
            floats()
                .filter(port -> port.shape().rank() == 3 && !port.name().equals(ScoreHead.LOGITS)))
        .map(ModelPort::name)
        .findFirst();
  }

  /**
   * The output that has the usual name, or the only one if it is declared as a vector for each row.
   */
  private Optional<String> ownEmbedding() {
    List<ValueInfo> outputs = model.graph().outputs();
    boolean isAlone = outputs.size() == 1 && outputs.get(0).shape().isPresent();
    return floats()
        .filter(port -> port.shape().rank() == 2)
        .map(ModelPort::name)
        .filter(name -> name.equals(POOLED) || (isAlone && !NO_EMBEDDINGS.contains(name)))
        .findFirst();
  }

  private boolean hasOtherRank(String output, int rank) {
    return model.graph().outputs().stream()
        .filter(each -> each.name().equals(output))
        .flatMap(each -> each.shape().stream())
        .anyMatch(shape -> shape.rank() != rank);
  }

  private Stream<ModelPort> floats() {
    return model.signature().outputs().stream().filter(port -> port.type() == ElementType.FLOAT);
  }

  /**
   * The listed modules that the graph's own embedding has yet to pass. To normalize twice does no
   * harm.
   */
  private List<ModulesFile.Module> modulesAfter(String output, EmbeddingOutput done)
      throws IOException {
    if (done.isNormalized() && !options.normalize().orElse(true)) {
      throw new IOException(
          modelFile
              + " normalizes its "
              + output
              + " itself, so normalize => false cannot be followed");
    }
    List<ModulesFile.Module> listed = modules.exists() ? modules.later() : List.of();
    int afterDense = modules.afterLastDense();
    if (afterDense > 0 && done.isNormalized() && !done.isDense()) {
      throw new IOException(
          modelFile
              + " normalizes its "
              + output
              + " before the Dense module of "
              + ModulesFile.FILE);
    }
    return listed.subList(done.isDense() ? afterDense : 0, listed.size());
  }

  private List<EmbeddingHead.VectorLayer> layers(
      List<ModulesFile.Module> listed, Map<String, byte[]> files) throws IOException {
    List<EmbeddingHead.VectorLayer> layers = new ArrayList<>();
    for (ModulesFile.Module module : listed) {
      layers.add(
          module.kind().equals(ModulesFile.DENSE)
              ? DenseLayer.read(folder, module.folder(), files)
              : new EmbeddingHead.Normalize());
    }
    while (options.normalize().isPresent()
        && !layers.isEmpty()
        && layers.get(layers.size() - 1) instanceof EmbeddingHead.Normalize) {
      layers.remove(layers.size() - 1);
    }
    return layers;
  }
}
