package dev.slipstream.gpu.kernels;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;

/**
 * The driver takes a cubin without its length, so it would read past the end of a truncated one.
 */
final class CubinCheck {
  private static final int ELF_MAGIC = 0x464c457f;
  private static final int HEADER_BYTES = 64;
  private static final int SECTION_HEADER_BYTES = 64;
  private static final int CLASS_64_BIT = 2;
  private static final int MACHINE_CUDA = 190;

  /** Sections that describe memory on the device and take no room in the file. */
  private static final int SECTION_NO_BITS = 8;

  private static final int FIRST_VENDOR_SECTION = 0x70000000;

  private CubinCheck() {}

  static void requireWhole(byte[] cubin) {
    ByteBuffer elf = ByteBuffer.wrap(cubin).order(ByteOrder.LITTLE_ENDIAN);
    ArgumentChecks.require(
        cubin.length >= HEADER_BYTES
            && elf.getInt(0) == ELF_MAGIC
            && elf.get(4) == CLASS_64_BIT
            && elf.getShort(18) == MACHINE_CUDA,
        "these " + cubin.length + " bytes are not a cubin; make one with `nvcc --cubin`");
    long programs = elf.getLong(32);
    long sections = elf.getLong(40);
    int sectionCount = elf.getChar(60);
    requireInside(cubin, programs, (long) elf.getChar(54) * elf.getChar(56));
    requireInside(cubin, sections, (long) SECTION_HEADER_BYTES * sectionCount);
    for (int i = 0; i < sectionCount; i++) {
      int header = (int) sections + i * SECTION_HEADER_BYTES;
      int type = elf.getInt(header + 4);
      if (type != SECTION_NO_BITS && type < FIRST_VENDOR_SECTION) {
        requireInside(cubin, elf.getLong(header + 24), elf.getLong(header + 32));
      }
    }
  }

  private static void requireInside(byte[] cubin, long offset, long length) {
    ArgumentChecks.require(
        offset >= 0 && length >= 0 && offset <= cubin.length - length,
        "the cubin is truncated or damaged: a part lies beyond its " + cubin.length + " bytes");
  }
}
