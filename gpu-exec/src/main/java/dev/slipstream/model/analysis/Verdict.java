package dev.slipstream.model.analysis;

/** Whether a row's answer can depend on its batch. */
public sealed interface Verdict {
  /** It cannot, in batches of at least this many rows. */
  record Apart(int leastRows) implements Verdict {}

  /** It does, or there is no proof that it does not. */
  record MayMix(String reason) implements Verdict {}
}
