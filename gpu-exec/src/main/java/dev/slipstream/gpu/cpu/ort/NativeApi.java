package dev.slipstream.gpu.cpu.ort;

import ai.onnxruntime.OnnxTensor;
import ai.onnxruntime.OnnxTensorLike;
import com.sun.jna.Function;
import com.sun.jna.Native;
import com.sun.jna.Pointer;
import java.lang.reflect.Field;
import org.jspecify.annotations.Nullable;

/** The few functions of ONNX Runtime's C API whose work its Java API cannot do. */
enum NativeApi {
  GET_ERROR_MESSAGE(2),
  CREATE_ENV(3),
  FILL_STRING_TENSOR(52),
  GET_STRING_TENSOR_DATA_LENGTH(53),
  GET_STRING_TENSOR_CONTENT(54),
  RELEASE_STATUS(93);

  /** In the table OrtApi, which only ever grows at its end. */
  private final long place;

  NativeApi(int place) {
    this.place = place;
  }

  static Pointer handle(OnnxTensor tensor) {
    return pointerIn(OnnxTensorLike.class.getName(), "nativeHandle", tensor);
  }

  void call(Object... arguments) {
    Pointer status = function().invokePointer(arguments);
    if (status != null) {
      String message = GET_ERROR_MESSAGE.function().invokeString(new Object[] {status}, false);
      RELEASE_STATUS.function().invokeVoid(new Object[] {status});
      throw new IllegalStateException("ONNX Runtime's " + this + " failed: " + message);
    }
  }

  private Function function() {
    Pointer table = pointerIn("ai.onnxruntime.OnnxRuntime", "ortApiHandle", null);
    return Function.getFunction(table.getPointer(place * Native.POINTER_SIZE));
  }

  private static Pointer pointerIn(String className, String name, @Nullable Object instance) {
    try {
      Field field = Class.forName(className).getDeclaredField(name);
      field.setAccessible(true);
      return new Pointer(field.getLong(instance));
    } catch (ReflectiveOperationException e) {
      throw new IllegalStateException("this ONNX Runtime has no " + className + "." + name, e);
    }
  }
}
