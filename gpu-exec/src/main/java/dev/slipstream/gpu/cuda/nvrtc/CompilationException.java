package dev.slipstream.gpu.cuda.nvrtc;

/** CUDA source did not compile, or NVRTC is missing. The message has the compiler's log. */
public final class CompilationException extends Exception {
  private static final long serialVersionUID = 1;

  CompilationException(String message) {
    super(message);
  }
}
