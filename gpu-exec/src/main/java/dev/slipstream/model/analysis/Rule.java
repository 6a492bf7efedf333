package dev.slipstream.model.analysis;

import java.util.List;

/** Gives what is known about a node's outputs, or throws {@link NoProof}. */
@FunctionalInterface
interface Rule {
  List<Value> apply(Call call);
}
