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
 * Turns texts into ids as Hugging Face's libraries do. Any thread may use it, until it is closed.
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

  /** A row's tokens, the special ones included. */
  @SuppressWarnings("ArrayRecordComponent") // Never compared.
  public record Encoding(int[] ids, int[] types) {}

  private final TokenizerBackend backend;
  private final TokenizerConfig config;
  private final TokenTemplate template;

  private Tokenizer(TokenizerBackend backend, TokenizerConfig config) {
    this.backend = backend;
    this.config = config;
    template = new TokenTemplate(backend, config.texts());
    if (config.maxLength() < template.specialTokens() + config.texts()) {
      throw new IllegalArgumentException(
          "the special tokens of tokenizer.json leave no room within the maximum length of "
              + config.maxLength());
    }
  }

  /** Takes the file that {@link EncoderFolder} has prepared. */
  public static Tokenizer open(byte[] json, TokenizerConfig config) throws IOException {
    TokenizerBackend backend = openBackend(json);
    try {
      return new Tokenizer(backend, config);
    } catch (IllegalArgumentException e) {
      backend.close();
      throw new IOException(e.getMessage(), e);
    }
  }

  private static TokenizerBackend openBackend(byte[] json) throws IOException {
    try {
      return loader()
          .loadClass(BRIDGE_PACKAGE + "JniTokenizerBackend")
          .asSubclass(TokenizerBackend.class)
          .getConstructor(String.class)
          .newInstance(new String(json, StandardCharsets.UTF_8));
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

  public Encoding encode(List<String> row) {
    String first = prepared(config.prompt() + row.get(0));
    long[] ids = leadingIds(first);
    int room = config.maxLength() - template.specialTokens();
    if (row.size() == 1) {
      return template.fill(List.of(Arrays.copyOf(ids, Math.min(ids.length, room))));
    }
    String second = prepared(row.get(1));
    long[] others = leadingIds(second);
    if (ids.length + others.length <= room) {
      return template.fill(List.of(ids, others));
    }
    // The longer text is cut first. Where both are cut, it keeps the odd token.
    int shorter = Math.min(ids.length, others.length);
    boolean firstIsLonger =
        shorter < config.maxLength()
            ? ids.length > others.length
            : idsOfStart(first, MAX_CHARS).length > idsOfStart(second, MAX_CHARS).length;
    int ofShorter = Math.min(shorter, room / 2);
    int ofFirst = firstIsLonger ? room - ofShorter : ofShorter;
    return template.fill(
        List.of(Arrays.copyOf(ids, ofFirst), Arrays.copyOf(others, room - ofFirst)));
  }

  boolean endsInSpecialToken() {
    return template.endsInSpecialToken();
  }

  /** How many tokens sentence-transformers takes for the prompt's, from the start of a row. */
  int promptTokens() {
    return config.prompt().isEmpty()
        ? 0
        : encode(List.of("")).ids.length - (template.endsInSpecialToken() ? 1 : 0);
  }

  /**
   * All of a text's ids, or at least the maximum length of them. Of a long text it reads ever more,
   * until twice as much changes nothing.
   */
  private long[] leadingIds(String text) {
    int wanted = config.maxLength();
    int chars = Math.max(LEAST_CHARS, CHARS_PER_TOKEN * wanted);
    if (text.length() <= 3 * chars) {
      return idsOfStart(text, MAX_CHARS);
    }
    long[] ids = idsOfStart(text, chars);
    while (chars < Math.min(text.length(), MAX_CHARS)) {
      chars = Math.min(2 * chars, MAX_CHARS);
      long[] shorter = ids;
      ids = idsOfStart(text, chars);
      if (Math.min(ids.length, shorter.length) >= wanted
          && Arrays.equals(ids, 0, wanted, shorter, 0, wanted)) {
        break;
      }
    }
    if (text.length() > MAX_CHARS && ids.length < wanted) {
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
    return backend.idsOf(config.lowerCase() ? start.toLowerCase(Locale.ROOT) : start);
  }

  private String prepared(String text) {
    return config.strips() ? stripped(text) : text;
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
