package dev.slipstream.model.text;

import dev.slipstream.model.engine.NestedJarClassLoader;
import java.io.IOException;
import java.lang.reflect.InvocationTargetException;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import org.jspecify.annotations.Nullable;

/**
 * Turns texts into ids as sentence-transformers does. Any thread may use it, until it is closed.
 */
public final class Tokenizer implements AutoCloseable {
  /** The tokenizer takes a hundred times a text's size, so no more of one is ever read. */
  static final int MAX_CHARS = 1 << 20;

  /** More than almost any token has, and any word that WordPiece looks into. */
  private static final int CHARS_PER_TOKEN = 8;

  private static final int LEAST_CHARS = 1024;

  private static final String JAR = "tokenizers";
  private static final String BRIDGE_PACKAGE = "dev.slipstream.model.text.jni.";
  private static @Nullable ClassLoader loader;

  private final TokenizerBackend backend;
  private final EncoderConfig encoder;

  private Tokenizer(TokenizerBackend backend, EncoderConfig encoder) {
    this.backend = backend;
    this.encoder = encoder;
  }

  /** Takes what {@link EncoderFolder#tokenizer} gave. */
  public static Tokenizer open(byte[] json, EncoderConfig encoder) throws IOException {
    try {
      return new Tokenizer(
          loader()
              .loadClass(BRIDGE_PACKAGE + "JniTokenizerBackend")
              .asSubclass(TokenizerBackend.class)
              .getConstructor(String.class, int.class)
              .newInstance(new String(json, StandardCharsets.UTF_8), encoder.maxLength()),
          encoder);
    } catch (InvocationTargetException e) {
      throw e.getCause() instanceof IOException refusal
          ? refusal
          : new IOException("the tokenizer cannot start: " + e.getCause(), e);
    } catch (ReflectiveOperationException | LinkageError e) {
      throw new IOException("the tokenizer cannot start: " + e, e);
    }
  }

  /** It lives as long as the JVM. */
  public static synchronized ClassLoader loader() throws IOException {
    if (loader == null) {
      List<String> folders = List.of("ai/djl/", "native/lib/", BRIDGE_PACKAGE.replace('.', '/'));
      loader =
          NestedJarClassLoader.open(JAR)
              .<ClassLoader>map(jar -> new NestedJarClassLoader(JAR, jar, folders))
              .orElse(Tokenizer.class.getClassLoader());
    }
    return loader;
  }

  /** Of a long text it reads ever more, until twice as much changes nothing. */
  public long[] idsOf(String raw) {
    String text = stripped(encoder.prompt() + raw);
    int chars = Math.max(LEAST_CHARS, CHARS_PER_TOKEN * encoder.maxLength());
    if (text.length() <= 3 * chars) {
      return idsOfStart(text, MAX_CHARS);
    }
    long[] ids = idsOfStart(text, chars);
    while (chars < Math.min(text.length(), MAX_CHARS)) {
      chars = Math.min(2 * chars, MAX_CHARS);
      long[] shorter = ids;
      ids = idsOfStart(text, chars);
      if (ids.length == encoder.maxLength() && Arrays.equals(ids, shorter)) {
        break;
      }
    }
    if (text.length() > MAX_CHARS && ids.length < encoder.maxLength()) {
      throw new IllegalArgumentException(
          "a text has %d characters, and the limit of %d holds only %d tokens; cut it with left()"
              .formatted(text.length(), MAX_CHARS, ids.length));
    }
    return ids;
  }

  private long[] idsOfStart(String text, int chars) {
    int end = Math.min(chars, text.length());
    boolean splitsPair = end < text.length() && Character.isHighSurrogate(text.charAt(end - 1));
    String start = text.substring(0, splitsPair ? end - 1 : end);
    long[] ids = backend.idsOf(encoder.lowerCase() ? start.toLowerCase(Locale.ROOT) : start);
    if (ids.length > encoder.maxLength()) {
      throw new IllegalArgumentException(
          "the special tokens of tokenizer.json do not fit the maximum length of "
              + encoder.maxLength());
    }
    return ids;
  }

  private static String stripped(String text) {
    int start = 0;
    int end = text.length();
    while (start < end && isSpaceToPython(text.charAt(start))) {
      start++;
    }
    while (start < end && isSpaceToPython(text.charAt(end - 1))) {
      end--;
    }
    return text.substring(start, end);
  }

  private static boolean isSpaceToPython(char character) {
    return Character.isWhitespace(character)
        || Character.isSpaceChar(character)
        || character == 0x85;
  }

  @Override
  public void close() {
    backend.close();
  }
}
