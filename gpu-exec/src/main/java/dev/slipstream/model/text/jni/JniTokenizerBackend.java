package dev.slipstream.model.text.jni;

import ai.djl.huggingface.tokenizers.jni.TokenizersLibrary;
import com.sun.jna.Platform;
import dev.slipstream.model.text.TokenizerBackend;
import dev.slipstream.natives.NativeLibraryFolder;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;

/**
 * Hugging Face's tokenizers, through DJL's JNI class alone. The rest of DJL reports its use and may
 * download libraries, so it is not in the jar, and this class loads the library itself.
 */
public final class JniTokenizerBackend implements TokenizerBackend {
  private static final TokenizersLibrary LIBRARY = TokenizersLibrary.LIB;
  private static boolean loaded;

  private final long handle;

  public JniTokenizerBackend(String json, int maxLength) throws IOException {
    load();
    try {
      handle = LIBRARY.createTokenizerFromString(json);
    } catch (RuntimeException e) {
      throw new IOException("tokenizer.json is no tokenizer: " + e.getMessage(), e);
    }
    LIBRARY.setTruncation(handle, maxLength, "LONGEST_FIRST", 0);
  }

  private static synchronized void load() throws IOException {
    if (loaded) {
      return;
    }
    String system =
        Platform.isLinux() ? "linux" : Platform.isMac() ? "osx" : System.getProperty("os.name");
    String platform = system + "-" + Platform.ARCH.replace('-', '_');
    String name = System.mapLibraryName("tokenizers");
    String path = "native/lib/" + platform + "/cpu/" + name;
    try (InputStream library =
        JniTokenizerBackend.class.getClassLoader().getResourceAsStream(path)) {
      if (library == null) {
        throw new IOException("there is no tokenizer for " + platform);
      }
      Path folder = NativeLibraryFolder.inUse();
      Path file = Files.createTempFile(Files.createDirectories(folder), "slipstream", name);
      try (OutputStream out = Files.newOutputStream(file)) {
        library.transferTo(out);
        System.load(file.toAbsolutePath().toString());
        loaded = true;
      } catch (UnsatisfiedLinkError e) {
        throw new IOException(
            "cannot load the tokenizer's library: " + e.getMessage() + NativeLibraryFolder.ADVICE,
            e);
      } finally {
        Files.delete(file);
      }
    }
  }

  @Override
  public long[] idsOf(String text) {
    long encoding;
    try {
      encoding = LIBRARY.encode(handle, text, true);
    } catch (RuntimeException e) {
      throw new IllegalArgumentException("tokenizer.json fails on a text: " + e.getMessage(), e);
    }
    try {
      return LIBRARY.getTokenIds(encoding);
    } finally {
      LIBRARY.deleteEncoding(encoding);
    }
  }

  @Override
  public void close() {
    LIBRARY.deleteTokenizer(handle);
  }
}
