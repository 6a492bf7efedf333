package dev.slipstream.model.analysis;

import java.util.Collections;
import java.util.List;
import java.util.Set;

/** The operators of scikit-learn's text vectorizers. */
final class TextRules {
  /** The number of tokens, which is that of the longest text in the batch. Another prime. */
  private static final long LONGEST = 999_999_937;

  private static final Set<String> BLIND_TO_PADDING =
      Set.of("Flatten", "Identity", "TfIdfVectorizer");

  private TextRules() {}

  static void addTo(ShapeRuleTable rules) {
    rules.one("StringNormalizer", TextRules::normalize);
    rules.one("com.microsoft.Tokenizer", TextRules::tokenize);
    rules.one("TfIdfVectorizer", TextRules::vectorize);
  }

  static boolean isPadded(TensorInfo value) {
    return value.dimensions().stream().anyMatch(size -> size != 0 && size % LONGEST == 0);
  }

  static void refusePadding(NodeContext call) {
    if (!BLIND_TO_PADDING.contains(call.node().operator())
        && call.all().stream().anyMatch(TextRules::isPadded)) {
      throw new AnalysisException("sees tokens that are padded to the longest text in the batch");
    }
  }

  private static TensorInfo normalize(NodeContext call) {
    if (!call.node().strings("stopwords").isEmpty()) {
      throw new AnalysisException("drops the rows that are stop words");
    }
    return call.data(0);
  }

  private static TensorInfo tokenize(NodeContext call) {
    String padding = call.node().string("pad_value", "");
    if (call.graph().nodes().stream()
        .anyMatch(node -> node.strings("pool_strings").contains(padding))) {
      throw new AnalysisException("pads with a word of the vocabulary");
    }
    return call.data(0).spliced(call.data(0).rank(), 0, List.of(LONGEST));
  }

  private static TensorInfo vectorize(NodeContext call) {
    long columns = Collections.max(call.node().integers("ngram_indexes")) + 1;
    if (call.data(0).size(call.data(0).resolve(-1)) > LONGEST) {
      throw new AnalysisException("counts across the padding between texts");
    }
    return call.data(0).resized(-1, columns);
  }
}
