package dev.slipstream.common.conf;

import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.Locale;
import java.util.stream.Stream;
import org.apache.commons.text.similarity.LevenshteinDistance;
import org.apache.spark.SparkConf;
import scala.Tuple2;

/** Makes sense of keys as people type them. */
public final class SettingKeyNormalizer {
  private static final String PREFIX = "spark.slipstream.";

  /** How many slips a prefix may have, and still be taken for ours. */
  private static final int PREFIX_SLIPS = 2;

  private SettingKeyNormalizer() {}

  /**
   * Renames each key that differs from one of ours only in letter case or spaces.
   *
   * @return a warning for each other key that seems meant for us
   */
  public static List<String> tidy(SparkConf conf) {
    List<String> known =
        SettingDefinitions.entries().stream().map(entry -> entry.setting().key()).toList();
    List<String> warnings = new ArrayList<>();
    for (String key : Stream.of(conf.getAll()).map(Tuple2::_1).sorted().toList()) {
      String plain = Setting.trimmed(key).toLowerCase(Locale.ROOT);
      if (known.contains(key) || !seemsOurs(plain)) {
        continue;
      }
      String nearest = Collections.min(known, Comparator.comparing(real -> distance(plain, real)));
      if (!nearest.equalsIgnoreCase(plain)) {
        warnings.add(key + " is no setting, and is ignored. Did you mean " + nearest + "?");
      } else if (conf.contains(nearest)) {
        warnings.add(key + " is ignored, because " + nearest + " is set too");
      } else {
        conf.set(nearest, conf.get(key));
        conf.remove(key);
      }
    }
    return warnings;
  }

  private static boolean seemsOurs(String key) {
    int prefixEnd = key.indexOf('.', "spark.".length()) + 1;
    return key.startsWith("spark.slipstream")
        || (prefixEnd > 0 && slips(key.substring(0, prefixEnd), PREFIX) <= PREFIX_SLIPS);
  }

  /** A key that lacks a part, such as {@code spark.slipstream.transport}, is near to the whole. */
  private static int distance(String typed, String real) {
    String plain = real.toLowerCase(Locale.ROOT);
    String shortened = PREFIX + plain.substring(plain.lastIndexOf('.') + 1);
    return Math.min(slips(typed, plain), slips(typed, shortened) + 1);
  }

  private static int slips(String one, String other) {
    return LevenshteinDistance.getDefaultInstance().apply(one, other);
  }
}
