package dev.slipstream.shuffle.store.arena;

import dev.slipstream.shuffle.format.MapOutputId;
import dev.slipstream.shuffle.format.VerificationException;
import java.util.zip.CRC32C;

/**
 * The unit of verification: up to {@link #MAX_BYTES} of one block, contiguous in the arena.
 *
 * @param crc the CRC32C that its bytes have if they, and the index that led here, are right
 */
public record ChecksummedPiece(long offset, int length, int crc) {
  public static final int MAX_BYTES = 256 * 1024;

  /** Checks the copy of this piece that begins at {@code start}. */
  public void verify(byte[] copy, int start, MapOutputId id) throws VerificationException {
    CRC32C actual = new CRC32C();
    actual.update(copy, start, length);
    if ((int) actual.getValue() != crc) {
      throw new VerificationException(length + " bytes of " + id + " fail their checksum");
    }
  }
}
