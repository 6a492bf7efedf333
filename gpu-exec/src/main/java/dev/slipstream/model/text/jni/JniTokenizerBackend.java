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
import java.util.List;
import java.util.function.LongFunction;
import java.util.function.LongSupplier;
import java.util.stream.IntStream;

/**
 * Hugging Face's tokenizers, through DJL's JNI class alone. The rest of DJL reports its use and may
 * download libraries, so it is not in the jar, and this class loads the library itself.
 */
public final class JniTokenizerBackend implements TokenizerBackend {
  private static final TokenizersLibrary LIBRARY = TokenizersLibrary.LIB;
  private static boolean loaded;

  private final long handle;

  public JniTokenizerBackend(String json) throws IOException {
    load();
    try {
      handle = LIBRARY.createTokenizerFromString(json);
    } catch (RuntimeException e) {
      throw new IOException("tokenizer.json is no tokenizer: " + e.getMessage(), e);
    }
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
    return read(() -> LIBRARY.encode(handle, text, false), LIBRARY::getTokenIds);
  }

  @Override
  public List<Token> tokensOf(List<String> texts) {
    return read(
        () ->
            texts.size() == 1
                ? LIBRARY.encode(handle, texts.get(0), true)
                : LIBRARY.encodeDual(handle, texts.get(0), texts.get(1), true),
        encoding -> {
          long[] ids = LIBRARY.getTokenIds(encoding);
          long[] types = LIBRARY.getTypeIds(encoding);
          long[] special = LIBRARY.getSpecialTokenMask(encoding);
          if (types.length != ids.length || special.length != ids.length) {
            throw new IllegalArgumentException("tokenizer.json has a broken special token");
          }
          return IntStream.range(0, ids.length)
              .mapToObj(at -> new Token(ids[at], types[at], special[at] != 0))
              .toList();
        });
  }

  private static <T> T read(LongSupplier encoder, LongFunction<T> reader) {
    long encoding;
    try {
      encoding = encoder.getAsLong();
    } catch (RuntimeException e) {
      throw new IllegalArgumentException("tokenizer.json fails on a text: " + e.getMessage(), e);
    }
    try {
      return reader.apply(encoding);
    } finally {
      LIBRARY.deleteEncoding(encoding);
    }
  }

  @Override
  public void close() {
    LIBRARY.deleteTokenizer(handle);
  }
}
