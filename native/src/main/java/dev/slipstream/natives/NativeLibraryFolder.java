package dev.slipstream.natives;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Optional;

/** Where native libraries are unpacked, if the usual temporary folder will not run them. */
public final class NativeLibraryFolder {
  /** Ends the message of a library that does not load. */
  public static final String ADVICE =
      "; if the temporary folder is mounted noexec, name another in spark.slipstream.native.dir";

  /** JNA reads this for each library, and ONNX Runtime's loader follows it. */
  private static final String PROPERTY = "jna.tmpdir";

  private NativeLibraryFolder() {}

  /** Makes the folder if need be. */
  public static void use(Path folder) throws IOException {
    Files.createDirectories(folder);
    if (!Files.isWritable(folder)) {
      throw new IOException(folder + " is not writable");
    }
    System.setProperty(PROPERTY, folder.toAbsolutePath().toString());
  }

  /** The chosen folder, or else the JVM's temporary one. */
  public static Path inUse() {
    return chosen().orElse(Path.of(System.getProperty("java.io.tmpdir")));
  }

  public static Optional<Path> chosen() {
    return Optional.ofNullable(System.getProperty(PROPERTY)).map(Path::of);
  }
}
