package dev.slipstream.model.cpu.ort;

import ai.onnxruntime.OnnxTensor;
import com.sun.jna.Pointer;
import dev.slipstream.natives.CloseableNativeMemory;
import java.io.ByteArrayOutputStream;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.List;

/**
 * Moves strings through ONNX Runtime's C API. Its Java API uses JNI's modified UTF-8, in which an
 * emoji or a rare Chinese character would silently match no category, and garble a label.
 */
final class Utf8Strings {
  private Utf8Strings() {}

  static void fill(OnnxTensor tensor, List<String> strings) {
    ByteArrayOutputStream text = new ByteArrayOutputStream();
    long[] starts = new long[strings.size()];
    for (int i = 0; i < starts.length; i++) {
      if (strings.get(i).indexOf(0) >= 0) {
        throw new IllegalArgumentException("a model cannot take a string with a NUL character");
      }
      starts[i] = text.size();
      text.writeBytes(strings.get(i).getBytes(StandardCharsets.UTF_8));
      text.write(0);
    }
    try (CloseableNativeMemory block = new CloseableNativeMemory(text.size() + 1L)) {
      block.write(0, text.toByteArray(), 0, text.size());
      Arrays.setAll(starts, i -> starts[i] + Pointer.nativeValue(block));
      OrtCApi.FILL_STRING_TENSOR.call(OrtCApi.handle(tensor), starts, (long) starts.length);
    }
  }

  static List<String> read(OnnxTensor tensor, int count) {
    if (count == 0) {
      return List.of();
    }
    long[] length = new long[1];
    OrtCApi.GET_STRING_TENSOR_DATA_LENGTH.call(OrtCApi.handle(tensor), length);
    byte[] text = new byte[Math.toIntExact(length[0] + 1)];
    long[] starts = new long[count + 1];
    starts[count] = length[0];
    OrtCApi.GET_STRING_TENSOR_CONTENT.call(
        OrtCApi.handle(tensor), text, length[0], starts, (long) count);
    String[] strings = new String[count];
    for (int i = 0; i < count; i++) {
      int bytes = (int) (starts[i + 1] - starts[i]);
      strings[i] = new String(text, (int) starts[i], bytes, StandardCharsets.UTF_8);
    }
    return Arrays.asList(strings);
  }
}
