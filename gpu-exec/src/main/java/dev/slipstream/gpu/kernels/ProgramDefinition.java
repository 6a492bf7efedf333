package dev.slipstream.gpu.kernels;

import dev.slipstream.model.tensor.ElementType;
import dev.slipstream.model.tensor.ModelSignature;
import java.io.IOException;
import java.io.ObjectOutputStream;
import java.io.OutputStream;
import java.io.Serializable;
import java.security.DigestOutputStream;
import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.util.HexFormat;
import java.util.List;

/** All that a user said of a program. Nothing in it is changed once it is built. */
record ProgramDefinition(
    Code code,
    ModelSignature signature,
    List<Scratch> scratch,
    List<Constant> constants,
    List<Launch.Spec> launches)
    implements Serializable {

  /** The kernels, as the user gave them. */
  @SuppressWarnings("ArrayRecordComponent") // A private copy, never compared.
  record Code(boolean isSource, byte[] bytes) implements Serializable {}

  record Scratch(String name, ElementType type, Count elements) implements Serializable {}

  @SuppressWarnings("ArrayRecordComponent") // A private copy, never compared.
  record Constant(String name, byte[] bytes) implements Serializable {}

  /** A hash of the content, by which the copies that tasks deserialize share one engine. */
  String fingerprint() {
    try {
      MessageDigest digest = MessageDigest.getInstance("SHA-256");
      try (ObjectOutputStream out =
          new ObjectOutputStream(new DigestOutputStream(OutputStream.nullOutputStream(), digest))) {
        out.writeObject(this);
      }
      return HexFormat.of().formatHex(digest.digest());
    } catch (IOException | NoSuchAlgorithmException e) {
      throw new IllegalStateException("cannot hash a kernel program", e);
    }
  }
}
