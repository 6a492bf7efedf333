package dev.slipstream.sql.engine;

import dev.slipstream.model.tensor.ElementType;
import dev.slipstream.model.tensor.ModelPort;
import dev.slipstream.model.tensor.Shape;
import dev.slipstream.model.tensor.SqlTypeNames;
import dev.slipstream.model.tensor.Tensor;
import java.io.Serializable;
import java.util.Optional;
import java.util.stream.LongStream;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.SpecializedGetters;
import org.apache.spark.sql.types.BooleanType;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.NullType;
import org.apache.spark.sql.types.NumericType;
import org.apache.spark.sql.types.StringType;
import org.apache.spark.sql.types.StructType;

/**
 * Gathers one input of a model from a column. All rows of a batch have one shape. Bad data gives an
 * {@link IllegalArgumentException}.
 */
public abstract sealed class InputColumn permits ArrayColumn, MapColumn, StructColumn {
  final String label;
  final long[] declared;
  final int openDimensions;
  final long fixedElements;
  final boolean passesNulls;
  final InputElements elements;

  private final ModelPort port;
  private final Optional<Double> absent;
  private final Optional<Serializable> missingValue;

  InputColumn(SqlFunctionTarget target, ModelPort port, CallOptions options) {
    this.port = port;
    label = "input '" + port.name() + "' of " + target;
    if (port.shape().rank() == 0) {
      throw new IllegalArgumentException(label + " has no batch dimension");
    }
    declared = port.shape().row().toArray();
    openDimensions = (int) LongStream.of(declared).filter(size -> size == Shape.ANY).count();
    fixedElements =
        LongStream.of(declared).filter(size -> size != Shape.ANY).reduce(1, Math::multiplyExact);
    absent = options.absent(target);
    passesNulls = options.passesNulls(port);
    missingValue = options.missingValue(target, port);
    elements = new InputElements(port.type());
  }

  /** Refuses a type that can never be right. */
  public static InputColumn of(
      SqlFunctionTarget target, ModelPort port, DataType type, CallOptions options) {
    if (!port.mapKeys().isEmpty() && !(type instanceof NullType)) {
      return new MapColumn(target, port, type, options);
    }
    return type instanceof StructType struct
        ? new StructColumn(target, port, struct, options)
        : new ArrayColumn(target, port, type, options);
  }

  /** Whether the call's answer is null for this value. */
  abstract boolean isNull(InternalRow row, int field);

  /** The shape of this row's value. It must not be changed. */
  abstract long[] shapeOf(InternalRow row, int field);

  abstract void addElements(InternalRow row, int field, long[] shape);

  /** Checks the length of the outermost array, where that is known before any row is. */
  public void checkLength(int length) {}

  /** Whether a single value of this type can be an element. */
  final boolean takes(DataType type) {
    return type instanceof NullType
        || (port.type() == ElementType.STRING
            ? type instanceof StringType
            : type instanceof NumericType || type instanceof BooleanType);
  }

  final IllegalArgumentException cannotReadFrom(String what) {
    return new IllegalArgumentException(
        "%s is %s, and cannot be read from %s"
            .formatted(
                label,
                port.mapKeys().isEmpty() ? port.type() + " " + port.shape() : SqlTypeNames.of(port),
                what));
  }

  final long[] flatShape(int length) {
    if (openDimensions == 0) {
      requireLength(length, fixedElements);
      return declared;
    }
    if (fixedElements == 0 || length % fixedElements != 0) {
      throw new IllegalArgumentException(
          label + " needs a multiple of " + fixedElements + " values, and a row has " + length);
    }
    return LongStream.of(declared)
        .map(size -> size == Shape.ANY ? length / fixedElements : size)
        .toArray();
  }

  final void requireLength(long length, long expected) {
    if (length != expected) {
      throw new IllegalArgumentException(
          label + " needs " + expected + " values, and a row has " + length);
    }
  }

  final void add(InternalRow row, int field, long[] shape) {
    try {
      addElements(row, field, shape);
    } catch (ArithmeticException e) {
      throw new IllegalArgumentException(label + ": " + e.getMessage(), e);
    }
  }

  /** The {@code position} is the element's within its row. */
  final void addElement(SpecializedGetters values, int index, DataType type, int position) {
    if (!values.isNullAt(index)) {
      elements.add(values, index, type);
    } else if (missingValue.isPresent()) {
      elements.addConstant(missingValue.get());
    } else {
      String place =
          port.mapKeys().isEmpty()
              ? "index " + position
              : "the key " + port.mapKeys().get(position);
      String advice =
          passesNulls
              ? "the model shows no one value that it takes for a missing one there, so fill it with coalesce()"
              : "to hand nulls to the model as missing values, add nulls => 'missing'";
      throw new IllegalArgumentException("%s has a null at %s; %s".formatted(label, place, advice));
    }
  }

  /** What stands for an entry that the {@code given} kind of value leaves out. */
  final double absentValue(String given) {
    if (absent.isEmpty()) {
      throw new IllegalArgumentException(
          label
              + " is given "
              + given
              + ", and the file does not show what its absent entries mean;"
              + " add absent => 'missing' if the model was trained on sparse data by XGBoost, or"
              + " absent => 'zero' if they were zeros in training");
    }
    return absent.get();
  }

  final long sizeInBytes() {
    return elements.sizeInBytes();
  }

  final Tensor take(int rows, long[] rowShape) {
    return elements.take(
        Shape.of(LongStream.concat(LongStream.of(rows), LongStream.of(rowShape)).toArray()));
  }
}
