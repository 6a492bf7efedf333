package dev.slipstream.shuffle.format;

import java.io.IOException;
import java.security.GeneralSecurityException;
import java.security.SecureRandom;
import javax.crypto.Cipher;
import javax.crypto.spec.IvParameterSpec;
import javax.crypto.spec.SecretKeySpec;

/**
 * Encrypts the contents of frames under Spark's key, each with a fresh random IV. In each array
 * they lie behind the room for a header. For one thread at a time.
 */
final class FrameCipher {
  private static final int IV_BYTES = 16;

  /** The IV, and a block of padding or a tag where the transformation has one. */
  static final int OVERHEAD_BYTES = 2 * IV_BYTES;

  /** The JVM uses the processor's AES instructions only once it has seen many calls. */
  private static final int BYTES_PER_CALL = 4096;

  private static final int START = FrameHeader.BYTES;
  private static final SecureRandom RANDOM = new SecureRandom();

  private final SecretKeySpec key;
  private final Cipher cipher;

  FrameCipher(SecretKeySpec key, String transformation) {
    this.key = key;
    try {
      cipher = Cipher.getInstance(transformation);
    } catch (GeneralSecurityException e) {
      throw new IllegalArgumentException("this JVM has no cipher " + transformation, e);
    }
  }

  /** Returns the length of the IV and the ciphertext. */
  int encrypt(byte[] from, int length, byte[] into) throws IOException {
    byte[] iv = new byte[IV_BYTES];
    RANDOM.nextBytes(iv);
    System.arraycopy(iv, 0, into, START, IV_BYTES);
    return IV_BYTES + run(Cipher.ENCRYPT_MODE, from, length, into);
  }

  /** Returns the length of the plain text. */
  int decrypt(byte[] from, int length, byte[] into) throws IOException {
    if (length < IV_BYTES) {
      throw new VerificationException("an encrypted frame has no IV");
    }
    return run(Cipher.DECRYPT_MODE, from, length - IV_BYTES, into);
  }

  private int run(int mode, byte[] from, int length, byte[] into) throws IOException {
    boolean encrypts = mode == Cipher.ENCRYPT_MODE;
    int source = encrypts ? START : START + IV_BYTES;
    int target = encrypts ? START + IV_BYTES : START;
    try {
      cipher.init(mode, key, new IvParameterSpec(encrypts ? into : from, START, IV_BYTES));
      int written = 0;
      for (int done = 0; done < length; done += BYTES_PER_CALL) {
        int part = Math.min(BYTES_PER_CALL, length - done);
        written += cipher.update(from, source + done, part, into, target + written);
      }
      return written + cipher.doFinal(into, target + written);
    } catch (GeneralSecurityException e) {
      throw new IOException("the cipher failed on a frame: " + e, e);
    }
  }
}
