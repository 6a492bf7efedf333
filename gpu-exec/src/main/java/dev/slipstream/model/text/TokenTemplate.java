package dev.slipstream.model.text;

import java.util.ArrayList;
import java.util.Collections;
import java.util.List;

/**
 * The special tokens that a tokenizer puts around one text or a pair, and the type of each token.
 */
final class TokenTemplate {
  /** Any tokenizer makes something of this. */
  private static final String PROBE = "a the 1.";

  /** A token that is not special stands for a whole text. */
  private final List<TokenizerBackend.Token> pieces = new ArrayList<>();

  private final int texts;

  /** Learns it from an example, so that it holds for every kind of post-processor. */
  TokenTemplate(TokenizerBackend backend, int texts) {
    this.texts = texts;
    int probeLength = backend.idsOf(PROBE).length;
    List<TokenizerBackend.Token> example = backend.tokensOf(Collections.nCopies(texts, PROBE));
    for (int at = 0;
        at < example.size();
        at += example.get(at).special() ? 1 : Math.max(1, probeLength)) {
      pieces.add(example.get(at));
    }
    if (pieces.stream().filter(piece -> !piece.special()).count() != texts) {
      throw new IllegalArgumentException(
          "tokenizer.json does not keep the tokens of '" + PROBE + "'");
    }
  }

  int specialTokens() {
    return pieces.size() - texts;
  }

  boolean endsInSpecialToken() {
    return pieces.get(pieces.size() - 1).special();
  }

  Tokenizer.Encoding fill(List<long[]> ids) {
    int length = specialTokens() + ids.stream().mapToInt(text -> text.length).sum();
    int[] filled = new int[length];
    int[] types = new int[length];
    int text = 0;
    int at = 0;
    for (TokenizerBackend.Token piece : pieces) {
      for (long id : piece.special() ? new long[] {piece.id()} : ids.get(text++)) {
        filled[at] = (int) id;
        types[at++] = (int) piece.type();
      }
    }
    return new Tokenizer.Encoding(filled, types);
  }
}
