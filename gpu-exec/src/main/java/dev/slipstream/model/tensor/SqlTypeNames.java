package dev.slipstream.model.tensor;

import java.util.List;
import java.util.stream.Collectors;

/** Spells a model's ports as Spark SQL types, with no Spark. */
public final class SqlTypeNames {
  private SqlTypeNames() {}

  /** What a call of the model returns. */
  public static String ofResult(ModelSignature signature) {
    List<ModelPort> outputs = signature.outputs();
    return outputs.size() == 1
        ? of(outputs.get(0))
        : outputs.stream()
            .map(port -> port.name() + ":" + of(port))
            .collect(Collectors.joining(",", "struct<", ">"));
  }

  public static String of(ModelPort port) {
    String element =
        switch (port.type()) {
          case FLOAT -> "float";
          case DOUBLE -> "double";
          case INT8 -> "tinyint";
          case UINT8, INT16 -> "smallint";
          case INT32 -> "int";
          case INT64 -> "bigint";
          case BOOL -> "boolean";
          case STRING -> "string";
        };
    if (!port.mapKeys().isEmpty()) {
      String key = port.mapKeys().get(0) instanceof String ? "string" : "bigint";
      return "map<" + key + "," + element + ">";
    }
    return "array<".repeat(port.arrayLevels()) + element + ">".repeat(port.arrayLevels());
  }
}
