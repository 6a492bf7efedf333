package dev.slipstream.gpu.cuda;

import dev.slipstream.gpu.cuda.driver.CudaException;
import dev.slipstream.gpu.cuda.driver.DriverApi;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.charset.StandardCharsets;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * Checks a module's image for what the driver handles badly. It is told no length, and so would
 * read past the end of a truncated image; and it calls PTX for a newer card merely invalid.
 */
public final class ModuleImageCheck {
  private static final int ELF_MAGIC = 0x464c457f;
  private static final int ELF_HEADER_BYTES = 64;
  private static final int ELF_SEGMENTS_OFFSET = 32;
  private static final int ELF_SECTIONS_OFFSET = 40;
  private static final int ELF_SEGMENT_COUNT = 56;
  private static final int ELF_SECTION_COUNT = 60;
  private static final int ELF_SEGMENT_BYTES = 56;
  private static final int ELF_SECTION_BYTES = 64;

  private static final int FATBIN_MAGIC = 0xba55ed50;
  private static final int FATBIN_HEADER_BYTES = 16;
  private static final int FATBIN_BODY_SIZE = 8;

  private static final int PTX_HEADER_BYTES = 4096;
  private static final Pattern PTX_TARGET = Pattern.compile("(?m)^\\.target\\s+sm_(\\d{2,3})");

  private static final Pattern PTX_VERSION =
      Pattern.compile("(?m)^\\.version\\s+(\\d{1,2})\\.(\\d{1,2})");

  private ModuleImageCheck() {}

  /** The oldest CUDA whose driver loads this PTX: 12040 for PTX 8.4. It is 0 if none is named. */
  public static int oldestDriverFor(byte[] ptx) {
    Matcher version = PTX_VERSION.matcher(header(ptx));
    return version.find()
        ? (Integer.parseInt(version.group(1)) + 4) * 1000 + Integer.parseInt(version.group(2)) * 10
        : 0;
  }

  private static String header(byte[] ptx) {
    return new String(ptx, 0, Math.min(ptx.length, PTX_HEADER_BYTES), StandardCharsets.ISO_8859_1);
  }

  static void check(byte[] image, CudaDevice device) {
    ByteBuffer bytes = ByteBuffer.wrap(image).order(ByteOrder.LITTLE_ENDIAN);
    switch (image.length < Integer.BYTES ? 0 : bytes.getInt(0)) {
      case ELF_MAGIC -> {
        // Its two tables come last.
        requireWithin(image, 0, ELF_HEADER_BYTES);
        long segmentBytes = (long) bytes.getChar(ELF_SEGMENT_COUNT) * ELF_SEGMENT_BYTES;
        requireWithin(image, bytes.getLong(ELF_SEGMENTS_OFFSET), segmentBytes);
        long sectionBytes = (long) bytes.getChar(ELF_SECTION_COUNT) * ELF_SECTION_BYTES;
        requireWithin(image, bytes.getLong(ELF_SECTIONS_OFFSET), sectionBytes);
      }
      case FATBIN_MAGIC -> {
        requireWithin(image, 0, FATBIN_HEADER_BYTES);
        requireWithin(image, FATBIN_HEADER_BYTES, bytes.getLong(FATBIN_BODY_SIZE));
      }
      default -> checkTarget(image, device);
    }
  }

  private static void requireWithin(byte[] image, long offset, long bytes) {
    if (offset < 0 || bytes < 0 || bytes > image.length - offset) {
      throw new CudaException(
          DriverApi.CUDA_ERROR_INVALID_IMAGE,
          "cannot load kernels: the image of " + image.length + " bytes is truncated or damaged");
    }
  }

  private static void checkTarget(byte[] ptx, CudaDevice device) {
    Matcher target = PTX_TARGET.matcher(header(ptx));
    int needed = target.find() ? Integer.parseInt(target.group(1)) : 0;
    if (needed > device.computeCapability()) {
      throw new CudaException(
          DriverApi.CUDA_ERROR_NO_BINARY_FOR_GPU,
          "cannot load kernels: they need compute capability %s, and %s has %s"
              .formatted(needed / 10.0, device.name(), device.computeCapability() / 10.0));
    }
  }
}
