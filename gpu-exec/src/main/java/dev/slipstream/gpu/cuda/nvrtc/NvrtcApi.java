package dev.slipstream.gpu.cuda.nvrtc;

import com.sun.jna.Pointer;

/** The calls of libnvrtc. Constants are named as in nvrtc.h. */
public final class NvrtcApi {
  static final int NVRTC_SUCCESS = 0;

  private NvrtcApi() {}

  static native String nvrtcGetErrorString(int status);

  static native int nvrtcCreateProgram(
      long[] program, byte[] source, String name, int headerCount, long headers, long headerNames);

  static native int nvrtcDestroyProgram(long[] program);

  static native int nvrtcCompileProgram(long program, int optionCount, Pointer options);

  static native int nvrtcGetProgramLogSize(long program, long[] bytes);

  static native int nvrtcGetProgramLog(long program, byte[] log);

  static native int nvrtcGetPTXSize(long program, long[] bytes);

  static native int nvrtcGetPTX(long program, byte[] ptx);

  static native int nvrtcGetCUBINSize(long program, long[] bytes);

  static native int nvrtcGetCUBIN(long program, byte[] cubin);
}
