package dev.slipstream.sql.engine;

import dev.slipstream.model.tensor.ModelPort;
import dev.slipstream.model.tensor.Shape;
import java.util.Set;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.UnsafeArrayData;
import org.apache.spark.sql.catalyst.util.ArrayData;
import org.apache.spark.sql.types.ArrayType;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.NullType;

/** A column of numbers, booleans or strings, of arrays of them, or of ML vectors. */
final class ArrayColumn extends InputColumn {
  private static final Set<String> VECTORS =
      Set.of("org.apache.spark.ml.linalg.VectorUDT", "org.apache.spark.mllib.linalg.VectorUDT");

  // A vector's fields.
  private static final int KIND = 0;
  private static final int SIZE = 1;
  private static final int INDICES = 2;
  private static final int VALUES = 3;
  private static final byte SPARSE = 0;

  private final boolean isVector;
  private final int depth;
  private final DataType elementType;

  private final boolean copies;

  ArrayColumn(SqlFunctionTarget target, ModelPort port, DataType type, CallOptions options) {
    super(target, port, options);
    isVector = VECTORS.contains(type.getClass().getName());
    DataType inner = isVector ? new ArrayType(DataTypes.DoubleType, false) : type;
    int levels = 0;
    for (; inner instanceof ArrayType array; levels++) {
      inner = array.elementType();
    }
    depth = levels;
    elementType = inner;

    copies = elements.isLaidOutAs(inner);
    boolean depthFits =
        isNested() || (depth == 1 && openDimensions <= 1) || (depth == 0 && fixedElements == 1);
    if (!(inner instanceof NullType && depth == 0) && !(takes(inner) && depthFits)) {
      throw cannotReadFrom(type.simpleString());
    }
  }

  /** Whether each of a row's dimensions is a level of arrays. If not, the elements come flat. */
  private boolean isNested() {
    return depth == declared.length;
  }

  @Override
  boolean isNull(InternalRow row, int field) {
    return row.isNullAt(field) && !(passesNulls && depth == 0 && fixedElements == 1);
  }

  @Override
  public void checkLength(int length) {
    if (depth == 1) {
      flatShape(length);
    }
  }

  @Override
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

  @Override
  void addElements(InternalRow row, int field, long[] shape) {
    if (depth == 0) {
      elements.reserve(1);
      addElement(row, field, elementType, 0);
    } else if (isVector) {
      addVector(row.getStruct(field, VALUES + 1));
    } else {
      addArray(row.getArray(field), shape, 0);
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
        addElement(array, index, elementType, index);
      }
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
    double filler = indices.numElements() < size ? absentValue("a sparse vector") : 0;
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
}
