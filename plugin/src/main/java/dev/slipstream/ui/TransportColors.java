package dev.slipstream.ui;

import dev.slipstream.report.ReadTransport;
import java.util.stream.Stream;

/** One color for each transport, the same in every chart, and apart for color-blind readers too. */
final class TransportColors {
  static final String MEMORY = "#0072B2";
  static final String EVICTED = "#D55E00";
  static final String QUIET = "#999999";

  private TransportColors() {}

  static String of(ReadTransport transport) {
    return switch (transport) {
      case LOCAL -> "#56B4E9";
      case SHM -> MEMORY;
      case VERBS -> "#009E73";
      case FABRIC -> "#00654A";
      case RENDEZVOUS -> "#CC79A7";
      case FILES -> "#E69F00";
      case TCP -> EVICTED;
    };
  }

  static String ofTransport(String transport) {
    return Stream.of(ReadTransport.values())
        .filter(each -> each.name().equalsIgnoreCase(transport))
        .findFirst()
        .map(TransportColors::of)
        .orElse(QUIET);
  }

  static SafeHtml key(String color, String label) {
    return SafeHtml.of(
        "<svg width='12' height='12'><rect width='12' height='12' fill='%s'/></svg> %s &#8195;",
        color, label);
  }
}
