package dev.slipstream.sql.engine;

import dev.slipstream.model.text.EncoderConfig;
import java.io.Serializable;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Stream;

/**
 * What a call's named arguments and its session say.
 *
 * @param named by name, with names and values in lower case
 */
public record CallOptions(Map<String, String> named, boolean nullAsNan) implements Serializable {
  public static final EnumOption<Absent> ABSENT =
      new EnumOption<>("absent", List.of(Absent.values()));
  public static final EnumOption<EncoderConfig.Pooling> POOLING =
      new EnumOption<>("pooling", List.of(EncoderConfig.Pooling.MEAN, EncoderConfig.Pooling.CLS));

  /** What an entry that a sparse vector leaves out stands for. */
  enum Absent {
    MISSING,
    ZERO
  }

  /** Empty if neither the call nor the model's file says. */
  Optional<Absent> absent(SqlFunctionTarget target) {
    boolean isZero =
        !(target instanceof SqlFunctionTarget.Model model) || model.version().absentIsZero();
    return ABSENT.in(named).or(() -> Optional.of(Absent.ZERO).filter(any -> isZero));
  }

  public Stream<String> sql() {
    return named.entrySet().stream().map(each -> each.getKey() + " => '" + each.getValue() + "'");
  }
}
