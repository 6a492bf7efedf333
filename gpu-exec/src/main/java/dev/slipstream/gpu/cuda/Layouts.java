package dev.slipstream.gpu.cuda;

/** Sizes and offsets, in bytes, of the structs of cuda.h that cross the binding. */
final class Layouts {
  static final int UUID_BYTES = 16;
  static final int EDGE_DATA_BYTES = 8;

  static final int INSTANTIATE_BYTES = 32;
  static final int INSTANTIATE_FLAGS = 0;
  static final int INSTANTIATE_UPLOAD_STREAM = 8;
  static final int INSTANTIATE_RESULT = 24;

  static final int UPDATE_INFO_BYTES = 24;
  static final int UPDATE_INFO_RESULT = 0;

  private Layouts() {}
}
