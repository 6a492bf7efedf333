package dev.slipstream.common.conf;

import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import java.util.OptionalInt;
import java.util.OptionalLong;
import java.util.concurrent.TimeUnit;
import java.util.function.Function;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.apache.spark.SparkConf;
import org.apache.spark.network.util.JavaUtils;

/**
 * One setting: its key, its default, and how to read it.
 *
 * @param expected what a good value looks like, to complete "expected ..."
 * @param parser gets the value trimmed; throws if it is no good
 */
record Setting<T>(String key, T defaultValue, String expected, Function<String, T> parser) {
  /** What comes along when a value is pasted: a no-break space, a byte order mark. */
  private static final Pattern INVISIBLE = Pattern.compile("[\\p{Zs}\\p{Cf}]");

  T read(SparkConf conf) {
    if (!conf.contains(key)) {
      return defaultValue;
    }
    String text = conf.get(key);
    try {
      return parser.apply(trimmed(text));
    } catch (IllegalArgumentException | ArithmeticException e) {
      throw new IllegalArgumentException(
          "Bad value '" + text + "' for " + key + ": expected " + expected, e);
    }
  }

  static String trimmed(String text) {
    return INVISIBLE.matcher(text).replaceAll(" ").strip();
  }

  /** A name or a path, whose letter case is kept. A blank one is none. */
  static Setting<Optional<String>> text(String key) {
    return new Setting<>(
        key, Optional.empty(), "text", text -> Optional.of(text).filter(name -> !name.isEmpty()));
  }

  /** Names with commas between, whose letter case is kept. */
  static Setting<List<String>> names(String key) {
    return new Setting<>(
        key,
        List.of(),
        "names with commas between",
        text ->
            Stream.of(text.split(","))
                .map(String::strip)
                .filter(name -> !name.isEmpty())
                .distinct()
                .toList());
  }

  static Setting<OptionalInt> index(String key, int least, int most) {
    return new Setting<>(
        key,
        OptionalInt.empty(),
        "a whole number from " + least + " to " + most,
        text -> OptionalInt.of(within(text, least, most)));
  }

  /** Tools print these in hexadecimal, with and without a prefix, so digits alone are ambiguous. */
  static Setting<OptionalInt> partitionKey(String key) {
    return new Setting<>(
        key,
        OptionalInt.empty(),
        "a key in hexadecimal, such as 0x8001",
        text -> {
          if (!text.matches("0[xX]\\p{XDigit}{1,4}") || (Integer.decode(text) & 0x7fff) == 0) {
            throw new IllegalArgumentException("no partition has this key");
          }
          return OptionalInt.of(Integer.decode(text));
        });
  }

  private static int within(String text, int least, int most) {
    int number = Integer.parseInt(text);
    if (number < least || number > most) {
      throw new IllegalArgumentException("out of range");
    }
    return number;
  }

  static Setting<Boolean> flag(String key, boolean defaultValue) {
    return new Setting<>(
        key,
        defaultValue,
        "true or false",
        text ->
            switch (text.toLowerCase(Locale.ROOT)) {
              case "true" -> true;
              case "false" -> false;
              default -> throw new IllegalArgumentException("not a boolean");
            });
  }

  static <E extends Enum<E>> Setting<E> choice(String key, E defaultValue) {
    Class<E> type = defaultValue.getDeclaringClass();
    return new Setting<>(
        key,
        defaultValue,
        "one of " + Arrays.toString(type.getEnumConstants()),
        text -> Enum.valueOf(type, text.toUpperCase(Locale.ROOT)));
  }

  static Setting<Integer> count(String key, int defaultValue, int most) {
    return new Setting<>(
        key, defaultValue, "a whole number from 1 to " + most, text -> within(text, 1, most));
  }

  /** A size in bytes. A bare number is MiB, as in {@code spark.executor.memory}. */
  static Setting<OptionalLong> size(String key) {
    return new Setting<>(
        key,
        OptionalLong.empty(),
        "a whole size such as 512m or 8g",
        text -> {
          String size = joinUnit(text);
          return OptionalLong.of(
              JavaUtils.byteStringAsBytes(size.matches("\\d+") ? size + "m" : size));
        });
  }

  /** As {@link #size}, where nothing could work with none. */
  static Setting<OptionalLong> positiveSize(String key) {
    Setting<OptionalLong> any = size(key);
    return new Setting<>(
        key,
        any.defaultValue,
        any.expected + ", above 0",
        any.parser.andThen(
            size -> {
              if (size.orElseThrow() == 0) {
                throw new IllegalArgumentException("out of range");
              }
              return size;
            }));
  }

  /** A time of at most a day. A bare number is seconds, as in {@code spark.network.timeout}. */
  static Setting<Duration> time(String key, Duration defaultValue) {
    return new Setting<>(
        key,
        defaultValue,
        "a whole time from 1ms to 1d, such as 10s",
        text -> {
          String time = joinUnit(text);
          long millis = JavaUtils.timeStringAsMs(time.matches("\\d+") ? time + "s" : time);
          if (millis <= 0 || millis > TimeUnit.DAYS.toMillis(1)) {
            throw new IllegalArgumentException("out of range");
          }
          return Duration.ofMillis(millis);
        });
  }

  private static String joinUnit(String text) {
    return text.toLowerCase(Locale.ROOT).replaceFirst("^(\\d+)\\s+(?=[a-z])", "$1");
  }
}
