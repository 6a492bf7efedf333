package dev.slipstream.model.text;

import java.util.List;

/** One {@code tokenizer.json} at work. Any thread may use it, until it is closed. */
public interface TokenizerBackend extends AutoCloseable {
  /**
   * A token of a row.
   *
   * @param special whether the template has put it there, and not a text
   */
  record Token(long id, long type, boolean special) {}

  /** Without the special tokens that go around a text. */
  long[] idsOf(String text);

  /** One text or a pair, with the special tokens. */
  List<Token> tokensOf(List<String> texts);

  @Override
  void close();
}
