package dev.slipstream.sql.engine;

import dev.slipstream.common.conf.GpuSettings;
import dev.slipstream.model.tensor.ElementType;
import dev.slipstream.model.tensor.ModelPort;
import dev.slipstream.model.tensor.Shape;
import dev.slipstream.model.tensor.Tensor;
import java.util.Optional;
import java.util.Set;
import java.util.stream.LongStream;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.SpecializedGetters;
import org.apache.spark.sql.catalyst.expressions.UnsafeArrayData;
import org.apache.spark.sql.catalyst.util.ArrayData;
import org.apache.spark.sql.types.ArrayType;
import org.apache.spark.sql.types.BooleanType;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.NullType;
import org.apache.spark.sql.types.NumericType;
import org.apache.spark.sql.types.StringType;

/**
 * Gathers one input of a model from a column of numbers, booleans or strings, of arrays of them, or
 * of ML vectors. All rows of a batch have one shape. Bad data gives an {@link
 * IllegalArgumentException}.
 */
public final class InputColumn {
  private static final Set<String> VECTORS =
      Set.of("org.apache.spark.ml.linalg.VectorUDT", "org.apache.spark.mllib.linalg.VectorUDT");

  // A vector's fields.
  private static final int KIND = 0;
  private static final int SIZE = 1;
  private static final int INDICES = 2;
  private static final int VALUES = 3;
  private static final byte SPARSE = 0;

  private final String label;
  private final long[] declared;
  private final int openDimensions;
  private final long fixedElements;
  private final boolean isVector;
  private final int depth;
  private final DataType elementType;
  private final boolean nullAsNan;
  private final Optional<CallOptions.Absent> absent;
  private final InputElements elements;
  private final boolean copies;

  /** Refuses a type that can never be right. */
  public InputColumn(SqlFunctionTarget target, ModelPort port, DataType type, CallOptions options) {
    label = "input '" + port.name() + "' of " + target;
    if (port.shape().rank() == 0) {
      throw new IllegalArgumentException(label + " has no batch dimension");
    }
    declared = port.shape().row().toArray();
    openDimensions = (int) LongStream.of(declared).filter(size -> size == Shape.ANY).count();
    fixedElements =
        LongStream.of(declared).filter(size -> size != Shape.ANY).reduce(1, Math::multiplyExact);
    isVector = VECTORS.contains(type.getClass().getName());
    DataType inner = isVector ? new ArrayType(DataTypes.DoubleType, false) : type;
    int levels = 0;
    for (; inner instanceof ArrayType array; levels++) {
      inner = array.elementType();
    }
    depth = levels;
    elementType = inner;
    absent = options.absent(target);
    nullAsNan =
        options.nullAsNan()
            && (port.type() == ElementType.FLOAT || port.type() == ElementType.DOUBLE);
    elements = new InputElements(port.type());
    copies = elements.isLaidOutAs(inner);
    boolean typeFits =
        port.type() == ElementType.STRING
            ? inner instanceof StringType
            : inner instanceof NumericType || inner instanceof BooleanType;
    boolean depthFits =
        isNested() || (depth == 1 && openDimensions <= 1) || (depth == 0 && fixedElements == 1);
    if (!(inner instanceof NullType && depth == 0)
        && !((typeFits || inner instanceof NullType) && depthFits)) {
      throw new IllegalArgumentException(
          "%s is %s %s, and cannot be read from %s"
              .formatted(label, port.type(), port.shape(), type.simpleString()));
    }
  }

  /** Whether each of a row's dimensions is a level of arrays. If not, the elements come flat. */
  private boolean isNested() {
    return depth == declared.length;
  }

  boolean isNull(InternalRow row, int field) {
    return row.isNullAt(field) && !(nullAsNan && depth == 0 && fixedElements == 1);
  }

  /** Checks the length of the outermost array, where that is known before any row is. */
  public void checkLength(int length) {
    if (depth == 1) {
      flatShape(length);
    }
  }

  /** The shape of this row's value. It must not be changed. */
  long[] shapeOf(InternalRow row, int field) {
    if (depth == 0) {
      return flatShape(1);
    }
    if (isVector) {
      InternalRow vector = row.getStruct(field, VALUES + 1);
      boolean isSparse = vector.getByte(KIND) == SPARSE;
      return flatShape(isSparse ? vector.getInt(SIZE) : vector.getArray(VALUES).numElements());
    }
    ArrayData array = row.getArray(field);
    if (depth == 1) {
      return flatShape(array.numElements());
    }
    long[] shape = declared.clone();
    for (int level = 0; level < depth; level++) {
      shape[level] = shape[level] == Shape.ANY ? array.numElements() : shape[level];
      if (level + 1 < depth && array.numElements() > 0 && !array.isNullAt(0)) {
        array = array.getArray(0);
      }
    }
    return shape;
  }

  private long[] flatShape(int length) {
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

  private void requireLength(long length, long expected) {
    if (length != expected) {
      throw new IllegalArgumentException(
          label + " needs " + expected + " values, and a row has " + length);
    }
  }

  void add(InternalRow row, int field, long[] shape) {
    try {
      if (depth == 0) {
        elements.reserve(1);
        addElement(row, field, 0);
      } else if (isVector) {
        addVector(row.getStruct(field, VALUES + 1));
      } else {
        addArray(row.getArray(field), shape, 0);
      }
    } catch (ArithmeticException e) {
      throw new IllegalArgumentException(label + ": " + e.getMessage(), e);
    }
  }

  private void addArray(ArrayData array, long[] shape, int level) {
    int length = array.numElements();
    if (depth > 1) {
      requireLength(length, shape[level]);
    }
    if (level + 1 < depth) {
      for (int index = 0; index < length; index++) {
        if (array.isNullAt(index)) {
          throw new IllegalArgumentException(label + " has a null array at index " + index);
        }
        addArray(array.getArray(index), shape, level + 1);
      }
      return;
    }
    elements.reserve(length);
    if (copies && array instanceof UnsafeArrayData flat && !ArrayNulls.hasNull(flat)) {
      elements.copy(flat);
    } else {
      for (int index = 0; index < length; index++) {
        addElement(array, index, index);
      }
    }
  }

  private void addElement(SpecializedGetters values, int index, int position) {
    if (!values.isNullAt(index)) {
      elements.add(values, index, elementType);
    } else if (nullAsNan) {
      elements.add(Double.NaN);
    } else {
      throw new IllegalArgumentException(
          "%s has a null at index %s; to pass nulls to a float input as NaN, set %s=true"
              .formatted(label, position, GpuSettings.NULL_AS_NAN));
    }
  }

  private void addVector(InternalRow vector) {
    ArrayData values = vector.getArray(VALUES);
    if (vector.getByte(KIND) != SPARSE) {
      addArray(values, declared, 0);
      return;
    }
    ArrayData indices = vector.getArray(INDICES);
    int size = vector.getInt(SIZE);
    if (absent.isEmpty() && indices.numElements() < size) {
      throw new IllegalArgumentException(
          label
              + " is given a sparse vector, and the file does not show what its absent entries mean;"
              + " add absent => 'missing' if the model was trained on sparse data by XGBoost, or"
              + " absent => 'zero' if they were zeros in training");
    }
    double filler = absent.equals(Optional.of(CallOptions.Absent.MISSING)) ? Double.NaN : 0;
    elements.reserve(size);
    int next = 0;
    for (int index = 0; index < size; index++) {
      boolean isPresent = next < indices.numElements() && indices.getInt(next) == index;
      elements.add(isPresent ? values.getDouble(next++) : filler);
    }
    if (next < indices.numElements()) {
      throw new IllegalArgumentException(
          label + " has a sparse vector whose indices do not ascend within its size");
    }
  }

  long sizeInBytes() {
    return elements.sizeInBytes();
  }

  Tensor take(int rows, long[] rowShape) {
    return elements.take(
        Shape.of(LongStream.concat(LongStream.of(rows), LongStream.of(rowShape)).toArray()));
  }
}
