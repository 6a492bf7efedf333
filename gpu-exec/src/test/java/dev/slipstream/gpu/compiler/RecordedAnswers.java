package dev.slipstream.gpu.compiler;

import dev.slipstream.model.cpu.CpuEngine;
import dev.slipstream.model.engine.EngineMetrics;
import dev.slipstream.model.engine.InferenceEngine;
import dev.slipstream.model.onnx.OnnxModel;
import dev.slipstream.model.tensor.ElementType;
import dev.slipstream.model.tensor.Shape;
import dev.slipstream.model.tensor.Tensor;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.util.ArrayList;
import java.util.HexFormat;
import java.util.List;

/**
 * ONNX Runtime's answers. Where the system property {@link #FOLDER_PROPERTY} names a folder they
 * are kept there, by a hash of the question, so that bin/gpu-check's bundle can do without it.
 */
final class RecordedAnswers {
  static final String FOLDER_PROPERTY = "slipstream.answers";

  private RecordedAnswers() {}

  static List<Tensor> of(Path model, List<Tensor> inputs) throws IOException {
    String folder = System.getProperty(FOLDER_PROPERTY);
    if (folder == null) {
      return compute(model, inputs);
    }
    Path file = Files.createDirectories(Path.of(folder)).resolve(hash(model, inputs));
    if (!Files.exists(file)) {
      Files.write(file, encode(compute(model, inputs)));
    }
    return decode(Files.readAllBytes(file));
  }

  private static List<Tensor> compute(Path model, List<Tensor> inputs) throws IOException {
    try (InferenceEngine oracle = CpuEngine.open(model, OnnxModel.load(model), 1)) {
      return oracle.submit(inputs, EngineMetrics.NONE).get();
    }
  }

  private static String hash(Path model, List<Tensor> inputs) throws IOException {
    try {
      MessageDigest digest = MessageDigest.getInstance("SHA-256");
      digest.update(Files.readAllBytes(model));
      return HexFormat.of().formatHex(digest.digest(encode(inputs)));
    } catch (NoSuchAlgorithmException e) {
      throw new AssertionError("every JDK has SHA-256", e);
    }
  }

  private static byte[] encode(List<Tensor> tensors) throws IOException {
    ByteArrayOutputStream bytes = new ByteArrayOutputStream();
    DataOutputStream out = new DataOutputStream(bytes);
    for (Tensor tensor : tensors) {
      out.writeUTF(tensor.type().name());
      long[] dimensions = tensor.shape().toArray();
      out.writeInt(dimensions.length);
      for (long size : dimensions) {
        out.writeLong(size);
      }
      for (String string : tensor.strings()) {
        out.writeUTF(string);
      }
      byte[] data = new byte[tensor.bytes().remaining()];
      tensor.bytes().get(data);
      out.write(data);
    }
    return bytes.toByteArray();
  }

  private static List<Tensor> decode(byte[] bytes) throws IOException {
    DataInputStream in = new DataInputStream(new ByteArrayInputStream(bytes));
    List<Tensor> tensors = new ArrayList<>();
    while (in.available() > 0) {
      ElementType type = ElementType.valueOf(in.readUTF());
      long[] dimensions = new long[in.readInt()];
      for (int axis = 0; axis < dimensions.length; axis++) {
        dimensions[axis] = in.readLong();
      }
      Shape shape = Shape.of(dimensions);
      if (type == ElementType.STRING) {
        List<String> strings = new ArrayList<>();
        while (strings.size() < shape.elements()) {
          strings.add(in.readUTF());
        }
        tensors.add(Tensor.ofStrings(shape, strings));
      } else {
        int length = Math.toIntExact(shape.elements() * type.bytes());
        tensors.add(Tensor.of(type, shape, ByteBuffer.wrap(in.readNBytes(length))));
      }
    }
    return tensors;
  }
}
