package dev.slipstream.model.cpu;

import dev.slipstream.model.engine.NestedJarClassLoader;
import dev.slipstream.natives.NativeLibraryFolder;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Collections;
import java.util.List;
import java.util.Optional;
import java.util.zip.ZipEntry;
import java.util.zip.ZipFile;
import org.jspecify.annotations.Nullable;

/**
 * Loads our own ONNX Runtime, which the build has renamed so that it does not clash with a user's.
 */
final class OrtClassLoader {
  static final String BRIDGE_PACKAGE = "dev.slipstream.model.cpu.ort.";

  private static final String JAR = "onnxruntime";

  /** The build's name for {@code onnxruntime.native.path}. */
  private static final String LIBRARY_FOLDER_PROPERTY = "slipstream.ort.lib.path";

  private static @Nullable ClassLoader shared;

  private OrtClassLoader() {}

  /** It lives as long as the JVM. Outside the plugin's jar, it is the ordinary loader. */
  static synchronized ClassLoader shared() throws IOException {
    if (shared == null) {
      Optional<ZipFile> nested = NestedJarClassLoader.open(JAR);
      if (nested.isEmpty()) {
        shared = OrtClassLoader.class.getClassLoader();
      } else {
        unpackInChosenFolder(nested.get());
        List<String> folders = List.of("ai/onnxruntime/", BRIDGE_PACKAGE.replace('.', '/'));
        shared = new NestedJarClassLoader(JAR, nested.get(), folders);
      }
    }
    return shared;
  }

  /** Left alone, ONNX Runtime unpacks its libraries in {@code java.io.tmpdir}. */
  private static void unpackInChosenFolder(ZipFile jar) throws IOException {
    Optional<Path> chosen = NativeLibraryFolder.chosen();
    if (chosen.isEmpty() || !com.sun.jna.Platform.isLinux()) {
      return;
    }
    Path folder =
        Files.createTempDirectory(Files.createDirectories(chosen.get()), "slipstream-onnxruntime");
    folder.toFile().deleteOnExit();
    String processor = System.getProperty("os.arch").replace("amd64", "x64");
    String prefix = "ai/onnxruntime/native/linux-" + processor + "/";
    for (ZipEntry entry : Collections.list(jar.entries())) {
      if (entry.getName().startsWith(prefix) && !entry.isDirectory()) {
        Path file = folder.resolve(entry.getName().substring(prefix.length()));
        file.toFile().deleteOnExit();
        try (InputStream library = jar.getInputStream(entry)) {
          Files.copy(library, file);
        }
      }
    }
    System.setProperty(LIBRARY_FOLDER_PROPERTY, folder.toString());
  }
}
