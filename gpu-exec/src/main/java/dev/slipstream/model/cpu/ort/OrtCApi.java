package dev.slipstream.model.cpu.ort;

import ai.onnxruntime.OnnxTensor;
import ai.onnxruntime.OnnxTensorLike;
import ai.onnxruntime.OrtSession;
import com.sun.jna.Function;
import com.sun.jna.Native;
import com.sun.jna.Pointer;
import java.lang.reflect.Field;
import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/**
 * The few functions of ONNX Runtime's C API whose work its Java API cannot do: strings in real
 * UTF-8, an output without a copy, an allocator with a limit and its statistics, and an environment
 * that outlives the shutdown hooks.
 *
 * <p>The C API is one table of functions, and no symbols. Calling it by name would take C code of
 * our own, and so a compiler for each platform. The Java API keeps the table and its handles in
 * three fields that are not public. {@code OrtInternalsTest} fails on any other version than the
 * one that this was checked against.
 */
enum OrtCApi {
  GET_ERROR_MESSAGE(2),
  CREATE_ENV(3),
  GET_TENSOR_MUTABLE_DATA(51),
  FILL_STRING_TENSOR(52),
  GET_STRING_TENSOR_DATA_LENGTH(53),
  GET_STRING_TENSOR_CONTENT(54),
  CREATE_CPU_MEMORY_INFO(69),
  RELEASE_STATUS(93),
  RELEASE_MEMORY_INFO(94),
  CREATE_ALLOCATOR(131),
  RELEASE_ALLOCATOR(132),
  CREATE_AND_REGISTER_ALLOCATOR(144),
  CREATE_ARENA_CFG(156),
  RELEASE_ARENA_CFG(157),
  UNREGISTER_ALLOCATOR(177),
  GET_KEY_VALUE(297),
  RELEASE_KEY_VALUE_PAIRS(300),
  ALLOCATOR_GET_STATS(319);

  /** In the table OrtApi, which only ever grows at its end. */
  private final long place;

  OrtCApi(int place) {
    this.place = place;
  }

  static Pointer handle(OnnxTensor tensor) {
    return pointerIn(OnnxTensorLike.class.getName(), "nativeHandle", tensor);
  }

  static Pointer handle(OrtSession session) {
    return pointerIn(OrtSession.class.getName(), "nativeHandle", session);
  }

  void call(Object... arguments) {
    Pointer status = function().invokePointer(arguments);
    if (status != null) {
      String message = GET_ERROR_MESSAGE.text(status);
      RELEASE_STATUS.release(status);
      throw new IllegalStateException("ONNX Runtime's " + this + " failed: " + message);
    }
  }

  /** Calls a function whose last argument, left out here, receives a new object. */
  Pointer make(Object... arguments) {
    long[] made = new long[1];
    Object[] all = Arrays.copyOf(arguments, arguments.length + 1);
    all[arguments.length] = made;
    call(all);
    return new Pointer(made[0]);
  }

  String text(Object... arguments) {
    return function().invokeString(arguments, false);
  }

  void release(Pointer object) {
    function().invokeVoid(new Object[] {object});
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
