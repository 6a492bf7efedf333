package dev.slipstream.gpu.onnx;

import com.google.protobuf.ByteString;
import com.google.protobuf.UnsafeByteOperations;
import dev.slipstream.gpu.tensor.Signature;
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
  private static final int MODEL_PRODUCER = 2;
  private static final int MODEL_GRAPH = 7;
  private static final int MODEL_OPSET = 8;
  private static final int MODEL_TRAINING = 20;
  private static final int MODEL_FUNCTION = 25;
  private static final int OPSET_DOMAIN = 1;
  private static final int OPSET_VERSION = 2;
  private static final int TRAINING_INITIALIZATION = 1;
  private static final int TRAINING_ALGORITHM = 2;
  private static final int FUNCTION_NAME = 1;
  private static final int FUNCTION_NODE = 7;
  private static final int FUNCTION_DOMAIN = 10;
  private static final int FUNCTION_DEFAULT = 11;
  private static final int FUNCTION_OVERLOAD = 13;
  private static final long MAX_FILE_BYTES = Integer.MAX_VALUE - 8;

  private final String producer;
  private final Graph graph;
  private final Map<String, Long> opsets = new HashMap<>();

  private final List<String> sideFiles;
  private final int nodeCount;
  private final long bytes;

  private OnnxModel(Message model, long fileBytes, SideFiles files) throws IOException {
    // The opsets come last, so a file cut between two fields lacks them.
    if (!model.has(MODEL_GRAPH) || !model.has(MODEL_OPSET)) {
      throw new IOException("it has no " + (model.has(MODEL_GRAPH) ? "opset" : "graph"));
    }
    producer = model.string(MODEL_PRODUCER);
    GraphReader reader = new GraphReader(files);
    graph = reader.graph(model.message(MODEL_GRAPH));
    List<Inlining.Name> calls = reader.takeCalls();
    for (Message opset : model.messages(MODEL_OPSET)) {
      opsets.put(GraphReader.domain(opset.string(OPSET_DOMAIN)), opset.number(OPSET_VERSION));
    }
    Inlining inlining = new Inlining();
    for (Message function : model.messages(MODEL_FUNCTION)) {
      reader.nodes(function, FUNCTION_NODE);
      reader.attributes(function.messages(FUNCTION_DEFAULT));
      inlining.define(
          new Inlining.Name(
              GraphReader.domain(function.string(FUNCTION_DOMAIN)),
              function.string(FUNCTION_NAME),
              function.string(FUNCTION_OVERLOAD)),
          reader.takeCalls());
    }
    nodeCount = inlining.nodesOf(calls);
    for (Message training : model.messages(MODEL_TRAINING)) {
      reader.graph(training.message(TRAINING_INITIALIZATION));
      reader.graph(training.message(TRAINING_ALGORITHM));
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
      if (!Files.isRegularFile(file)) {
        throw new IOException("there is no such file");
      }
      if (Files.size(file) > MAX_FILE_BYTES) {
        throw new IOException("it has " + Files.size(file) + " bytes; ONNX's limit is 2 GiB");
      }
      return read(Files.readAllBytes(file), Optional.ofNullable(file.toAbsolutePath().getParent()));
    } catch (IOException | InvalidPathException e) {
      throw new ModelException("cannot load the model " + file + ": " + e.getMessage(), e);
    }
  }

  /** Reads a lone TensorProto, which is how ONNX stores test data. */
  public static StoredTensor parseTensor(byte[] bytes) throws IOException {
    return new TensorReader(new SideFiles(Optional.empty()))
        .read(new Message(ByteString.copyFrom(bytes)));
  }

  private static OnnxModel read(byte[] bytes, Optional<Path> folder) throws IOException {
    try {
      // Nothing that the model keeps shares these bytes.
      return new OnnxModel(
          new Message(UnsafeByteOperations.unsafeWrap(bytes)), bytes.length, new SideFiles(folder));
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
  public Signature signature() {
    return Ports.of(graph);
  }

  /** The normalized paths of all external data, relative to the model's folder, in order. */
  public List<String> sideFiles() {
    return sideFiles;
  }

  /** The tool that wrote the file. */
  String producer() {
    return producer;
  }

  public Graph graph() {
    return graph;
  }

  /** The version of each domain. The standard one is "". Of two entries the last counts. */
  public Map<String, Long> opsets() {
    return Map.copyOf(opsets);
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
