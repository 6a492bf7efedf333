package dev.slipstream.model.text;

/** One {@code tokenizer.json} at work. Any thread may use it, until it is closed. */
public interface TokenizerBackend extends AutoCloseable {
  /** With the special tokens, and cut to the maximum length. */
  long[] idsOf(String text);

  @Override
  void close();
}
