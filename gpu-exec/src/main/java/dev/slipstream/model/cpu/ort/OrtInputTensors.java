package dev.slipstream.model.cpu.ort;

import ai.onnxruntime.OnnxJavaType;
import ai.onnxruntime.OnnxTensor;
import ai.onnxruntime.OrtEnvironment;
import ai.onnxruntime.OrtException;
import dev.slipstream.model.tensor.ElementType;
import dev.slipstream.model.tensor.Tensor;
import dev.slipstream.natives.CloseableNativeMemory;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/**
 * The inputs of one batch, in native memory that closing frees. Left to itself, ONNX Runtime would
 * copy them to direct buffers, which pile up until the garbage collector runs.
 */
final class OrtInputTensors implements AutoCloseable {
  private static final long BYTES_PER_STRING = 32;

  private final OrtEnvironment environment;
  private final Map<String, OnnxTensor> tensors = new HashMap<>();
  private final List<CloseableNativeMemory> blocks = new ArrayList<>();

  OrtInputTensors(OrtEnvironment environment) {
    this.environment = environment;
  }

  /** About what these take in native memory. */
  static long bytesOf(List<Tensor> inputs) {
    long bytes = 0;
    for (Tensor input : inputs) {
      bytes += input.bytes().remaining();
      for (String text : input.strings()) {
        bytes += BYTES_PER_STRING + text.length();
      }
    }
    return bytes;
  }

  void add(String name, Tensor input) throws OrtException {
    long[] shape = input.shape().toArray();
    if (input.type() == ElementType.STRING) {
      String[] blanks = new String[input.strings().size()];
      Arrays.fill(blanks, "");
      OnnxTensor tensor = OnnxTensor.createTensor(environment, blanks, shape);
      tensors.put(name, tensor);
      Utf8Strings.fill(tensor, input.strings());
    } else {
      ByteBuffer bytes = input.bytes();
      CloseableNativeMemory block = new CloseableNativeMemory(Math.max(1, bytes.remaining()));
      blocks.add(block);
      ByteBuffer copy = block.getByteBuffer(0, bytes.remaining()).put(bytes).flip();
      OnnxJavaType type = OnnxJavaType.valueOf(input.type().name());
      tensors.put(name, OnnxTensor.createTensor(environment, copy, shape, type));
    }
  }

  Map<String, OnnxTensor> tensors() {
    return tensors;
  }

  @Override
  public void close() {
    tensors.values().forEach(OnnxTensor::close);
    blocks.forEach(CloseableNativeMemory::close);
  }
}
