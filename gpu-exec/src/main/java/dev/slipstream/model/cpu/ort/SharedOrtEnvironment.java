package dev.slipstream.model.cpu.ort;

import ai.onnxruntime.OrtEnvironment;
import ai.onnxruntime.OrtException;
import ai.onnxruntime.OrtLoggingLevel;
import com.sun.jna.NativeLibrary;
import com.sun.jna.Platform;
import com.sun.jna.Pointer;
import org.jspecify.annotations.Nullable;

/**
 * The one environment of ONNX Runtime, with no telemetry, as its Java API and its C API know it.
 */
record SharedOrtEnvironment(OrtEnvironment java, Pointer handle) {
  private static @Nullable SharedOrtEnvironment started;

  static synchronized SharedOrtEnvironment get() throws OrtException {
    if (started == null) {
      if (!Platform.isWindows()) {
        // Only this stops the report that is sent while the environment is made.
        Object[] arguments = {"ORT_DISABLE_TELEMETRY", "1", 1};
        if (NativeLibrary.getInstance("c").getFunction("setenv").invokeInt(arguments) != 0) {
          throw new IllegalStateException("cannot set ORT_DISABLE_TELEMETRY");
        }
      }
      OrtLoggingLevel level = OrtLoggingLevel.ORT_LOGGING_LEVEL_ERROR;
      OrtEnvironment environment = OrtEnvironment.getEnvironment(level, "slipstream");
      environment.setTelemetry(false);
      // A second reference, never released: the Java API drops its own in a shutdown hook, while
      // tasks may still run and sessions are yet to close.
      Pointer handle = OrtCApi.CREATE_ENV.make(level.getValue(), "slipstream");
      started = new SharedOrtEnvironment(environment, handle);
    }
    return started;
  }
}
