package dev.slipstream.model.engine;

import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;
import java.util.zip.ZipEntry;
import java.util.zip.ZipFile;
import org.jspecify.annotations.Nullable;

/**
 * Loads a library from a jar nested in the plugin's, and with it our classes that call it. Neither
 * sees a version that the user brings, nor is seen by it.
 */
public final class NestedJarClassLoader extends ClassLoader {
  private final ZipFile jar;
  private final List<String> folders;

  /** Classes and files in the {@code folders} are this loader's own, wherever their bytes are. */
  public NestedJarClassLoader(String name, ZipFile jar, List<String> folders) {
    super("slipstream-" + name, NestedJarClassLoader.class.getClassLoader());
    this.jar = jar;
    this.folders = folders;
  }

  /** Empty outside the plugin's jar, where the library is on the ordinary class path. */
  public static Optional<ZipFile> open(String name) throws IOException {
    try (InputStream nested =
        NestedJarClassLoader.class.getResourceAsStream("/META-INF/slipstream/" + name + ".jar")) {
      if (nested == null) {
        return Optional.empty();
      }
      Path copy = Files.createTempFile("slipstream-" + name, ".jar");
      try {
        try (OutputStream out = Files.newOutputStream(copy)) {
          nested.transferTo(out);
        }
        return Optional.of(new ZipFile(copy.toFile(), ZipFile.OPEN_READ | ZipFile.OPEN_DELETE));
      } catch (IOException e) {
        Files.deleteIfExists(copy);
        throw new IOException("cannot unpack " + name + " to " + copy + ": " + e.getMessage(), e);
      }
    }
  }

  /** Whether a nested jar has the class of the failure, or of any cause or suppressed one. */
  public static boolean hasOwnClassIn(Throwable failure) {
    return failure.getClass().getClassLoader() instanceof NestedJarClassLoader
        || Stream.concat(Stream.ofNullable(failure.getCause()), Stream.of(failure.getSuppressed()))
            .anyMatch(NestedJarClassLoader::hasOwnClassIn);
  }

  private boolean isOwn(String resource) {
    return folders.stream().anyMatch(resource::startsWith);
  }

  @Override
  protected Class<?> loadClass(String name, boolean resolve) throws ClassNotFoundException {
    if (!isOwn(name.replace('.', '/'))) {
      return super.loadClass(name, resolve);
    }
    synchronized (getClassLoadingLock(name)) {
      Class<?> loaded = findLoadedClass(name);
      return loaded == null ? define(name) : loaded;
    }
  }

  private Class<?> define(String name) throws ClassNotFoundException {
    try (InputStream in = getResourceAsStream(name.replace('.', '/') + ".class")) {
      if (in == null) {
        throw new ClassNotFoundException(name);
      }
      byte[] code = in.readAllBytes();
      return defineClass(name, code, 0, code.length);
    } catch (IOException e) {
      throw new ClassNotFoundException(name, e);
    }
  }

  @Override
  public @Nullable InputStream getResourceAsStream(String name) {
    if (!isOwn(name) || name.startsWith("dev/slipstream/")) {
      return getParent().getResourceAsStream(name);
    }
    ZipEntry entry = jar.getEntry(name);
    if (entry == null) {
      return null;
    }
    try {
      return jar.getInputStream(entry);
    } catch (IOException e) {
      throw new UncheckedIOException("cannot read " + name + " from the jar " + getName(), e);
    }
  }
}
