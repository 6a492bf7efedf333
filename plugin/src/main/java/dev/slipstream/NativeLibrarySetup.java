package dev.slipstream;

import dev.slipstream.common.conf.Settings;
import dev.slipstream.natives.NativeLibraryFolder;
import java.io.IOException;
import java.nio.file.InvalidPathException;
import java.nio.file.Path;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Applies {@link Settings#NATIVE_DIR}, before any native library is loaded. */
final class NativeLibrarySetup {
  private static final Logger LOG = LoggerFactory.getLogger(NativeLibrarySetup.class);

  private NativeLibrarySetup() {}

  /** A folder that executors have may be missing on the driver's host, so that is no error. */
  static void prepare(Settings settings) {
    if (settings.nativeDir().isEmpty()) {
      return;
    }
    try {
      NativeLibraryFolder.use(Path.of(settings.nativeDir().get()));
    } catch (IOException | InvalidPathException e) {
      LOG.warn("{} is ignored on this host: {}", Settings.NATIVE_DIR, e.toString());
    }
  }
}
