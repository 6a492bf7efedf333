package dev.slipstream.gpu.cuda.driver;

/** Sizes and offsets, in bytes, of the structs of cuda.h that cross the binding. */
public final class DriverStructLayouts {
  public static final int UUID_BYTES = 16;
  public static final int EDGE_DATA_BYTES = 8;

  public static final int INSTANTIATE_BYTES = 32;
  public static final int INSTANTIATE_FLAGS = 0;
  public static final int INSTANTIATE_UPLOAD_STREAM = 8;
  public static final int INSTANTIATE_RESULT = 24;

  public static final int UPDATE_INFO_BYTES = 24;
  public static final int UPDATE_INFO_RESULT = 0;

  private DriverStructLayouts() {}
}
