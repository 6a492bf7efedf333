package dev.slipstream.model.onnx;

import dev.slipstream.model.onnx.proto.FunctionProto;
import dev.slipstream.model.onnx.proto.ModelProto;
import dev.slipstream.model.onnx.proto.OperatorSetIdProto;
import dev.slipstream.model.onnx.proto.TensorProto;
import dev.slipstream.model.onnx.proto.TrainingInfoProto;
import dev.slipstream.model.tensor.ModelSignature;
import java.io.IOException;
import java.nio.file.FileSystemException;
import java.nio.file.Files;
import java.nio.file.InvalidPathException;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/** The content of an ONNX file, whatever its operators. Any thread may use it. */
public final class OnnxModel {
  private static final long MAX_FILE_BYTES = Integer.MAX_VALUE - 8;

  private final String producer;
  private final OnnxGraph graph;
  private final Map<String, Long> opsets = new HashMap<>();

  private final List<String> sideFiles;
  private final int nodeCount;
  private final long bytes;

  private OnnxModel(ModelProto model, long fileBytes, ExternalDataFiles files) throws IOException {
    // The opsets come last, so a file cut between two fields lacks them.
    if (!model.hasGraph() || model.getOpsetImportCount() == 0) {
      throw new IOException("it has no " + (model.hasGraph() ? "opset" : "graph"));
    }
    producer = model.getProducerName();
    GraphReader reader = new GraphReader(files);
    graph = reader.graph(model.getGraph());
    List<InlinedNodeCounter.Name> calls = reader.takeCalls();
    for (OperatorSetIdProto opset : model.getOpsetImportList()) {
      opsets.put(GraphReader.domain(opset.getDomain()), opset.getVersion());
    }
    InlinedNodeCounter inlinedNodes = new InlinedNodeCounter();
    for (FunctionProto function : model.getFunctionsList()) {
      reader.nodes(function.getNodeList());
      reader.attributes(function.getAttributeProtoList());
      inlinedNodes.define(
          new InlinedNodeCounter.Name(
              GraphReader.domain(function.getDomain()), function.getName(), function.getOverload()),
          reader.takeCalls());
    }
    nodeCount = inlinedNodes.nodesOf(calls);
    for (TrainingInfoProto training : model.getTrainingInfoList()) {
      reader.graph(training.getInitialization());
      reader.graph(training.getAlgorithm());
    }
    sideFiles = files.names();
    bytes = fileBytes + files.bytes();
  }

  /** Reads no side file: the tensors in them are {@link StoredTensor.Unread}. */
  public static OnnxModel parse(byte[] bytes) throws IOException {
    return read(bytes, Optional.empty());
  }

  /** Reads a model and the weights in its side files. A failure's message names the path. */
  public static OnnxModel load(Path file) throws IOException {
    try {
      return read(readFile(file), Optional.ofNullable(file.toAbsolutePath().getParent()));
    } catch (IOException | InvalidPathException e) {
      throw new ModelException("cannot load the model " + file + ": " + e.getMessage(), e);
    }
  }

  static byte[] readFile(Path file) throws IOException {
    if (!Files.isRegularFile(file)) {
      throw new IOException("there is no such file as " + file.getFileName());
    }
    if (Files.size(file) > MAX_FILE_BYTES) {
      throw new IOException("it has " + Files.size(file) + " bytes; ONNX's limit is 2 GiB");
    }
    return Files.readAllBytes(file);
  }

  /** Reads a model that has no file of its own, and its side files from the {@code folder}. */
  public static OnnxModel parse(byte[] bytes, Path folder) throws IOException {
    return read(bytes, Optional.of(folder));
  }

  /** Reads a lone TensorProto, which is how ONNX stores test data. */
  public static StoredTensor parseTensor(byte[] bytes) throws IOException {
    return new TensorReader(new ExternalDataFiles(Optional.empty()))
        .read(TensorProto.parseFrom(bytes));
  }

  private static OnnxModel read(byte[] bytes, Optional<Path> folder) throws IOException {
    try {
      // Nothing that the model keeps shares these bytes.
      return new OnnxModel(
          ModelParser.parseKnownFields(bytes), bytes.length, new ExternalDataFiles(folder));
    } catch (ModelException | FileSystemException e) {
      throw e;
    } catch (IOException e) {
      throw new ModelException(
          "the " + bytes.length + " bytes are not an ONNX model, or are a truncated one", e);
    }
  }

  /**
   * The inputs and outputs. One whose rank the model leaves open has the shape [?, ?].
   *
   * @throws IllegalArgumentException if one has a type that {@link ElementType} lacks
   */
  public ModelSignature signature() {
    return SignatureReader.of(graph);
  }

  /** The normalized paths of all external data, relative to the model's folder, in order. */
  public List<String> sideFiles() {
    return sideFiles;
  }

  /** The tool that wrote the file. */
  public String producer() {
    return producer;
  }

  public OnnxGraph graph() {
    return graph;
  }

  /** The version of each domain. The standard one is "". Of two entries the last counts. */
  public Map<String, Long> opsets() {
    return Map.copyOf(opsets);
  }

  /** That of the standard operators, or 0. */
  public long opset() {
    return opsets.getOrDefault("", 0L);
  }

  /** With those of subgraphs, and with functions inlined. */
  public int nodeCount() {
    return nodeCount;
  }

  /** The size of the file, and of its side files if they were read. */
  public long bytes() {
    return bytes;
  }
}
