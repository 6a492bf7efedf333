package dev.slipstream.model.onnx;

import dev.slipstream.model.onnx.proto.SparseTensorProto;
import dev.slipstream.model.onnx.proto.StringStringEntryProto;
import dev.slipstream.model.onnx.proto.TensorProto;
import dev.slipstream.model.tensor.ElementType;
import dev.slipstream.model.tensor.Shape;
import dev.slipstream.model.tensor.Tensor;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.List;
import java.util.Optional;
import java.util.function.Function;
import java.util.stream.LongStream;

/** Reads ONNX's TensorProto. */
record TensorReader(ExternalDataFiles sideFiles) {
  private static final long MAX_BYTES = Integer.MAX_VALUE - 8;

  private record Place(String file, long offset) {}

  StoredTensor readSparse(SparseTensorProto sparse) throws IOException {
    place(sparse.getValues());
    place(sparse.getIndices());
    return new StoredTensor.Unread("is sparse", Optional.empty());
  }

  StoredTensor read(TensorProto tensor) throws IOException {
    Optional<Place> place = place(tensor);

    ModelLimits.RANK.check(tensor.getDimsCount());
    if (tensor.getDimsList().stream().anyMatch(size -> size < 0)) {
      throw fault(tensor, "has a negative dimension");
    }
    Shape shape = new Shape(tensor.getDimsList());
    Function<String, StoredTensor> unread =
        reason -> new StoredTensor.Unread(reason, Optional.of(shape));
    boolean isHalf = tensor.getDataType() == OnnxDataTypes.FLOAT16;
    Function<Tensor, StoredTensor> loaded =
        isHalf ? StoredTensor.Halves::new : StoredTensor.Loaded::new;
    try {
      long elements = shape.elements();
      ElementType type =
          isHalf ? ElementType.INT16 : OnnxDataTypes.elementType(tensor.getDataType()).orElse(null);
      if (type == null) {
        return unread.apply("has type " + OnnxDataTypes.name(tensor.getDataType()));
      }
      long bytes = Math.multiplyExact(elements, type.bytes());
      if (type == ElementType.STRING) {
        return new StoredTensor.Loaded(
            Tensor.ofStrings(shape, List.copyOf(tensor.getStringDataList())));
      }
      if (place.isEmpty()) {
        return loaded.apply(Tensor.of(type, shape, inline(tensor, type)));
      }
      if (bytes > MAX_BYTES) {
        return unread.apply("has 2 GiB or more");
      }
      if (!sideFiles.readable()) {
        return unread.apply("is in the side file '" + place.get().file() + "'");
      }
      return loaded.apply(
          Tensor.of(
              type, shape, sideFiles.read(place.get().file(), place.get().offset(), (int) bytes)));
    } catch (ArithmeticException | IllegalArgumentException e) {
      throw fault(tensor, "of shape " + shape + " is damaged: " + e.getMessage());
    }
  }

  private Optional<Place> place(TensorProto tensor) throws IOException {
    String file = null;
    long offset = 0;
    for (StringStringEntryProto entry : tensor.getExternalDataList()) {
      String value = entry.getValue();
      if (entry.getKey().equals("location")) {
        file = sideFiles.add(value);
      } else if (entry.getKey().equals("offset")) {
        if (!value.matches("[0-9]{1,18}")) {
          throw fault(tensor, "has the offset '" + value + "'");
        }
        offset = Long.parseLong(value);
      }
    }
    if (tensor.getDataLocation() != TensorProto.DataLocation.EXTERNAL) {
      return Optional.empty();
    }
    if (file == null) {
      throw fault(tensor, "is external, but names no side file");
    }
    return Optional.of(new Place(file, offset));
  }

  private static ByteBuffer inline(TensorProto tensor, ElementType type) {
    if (tensor.hasRawData()) {
      // A copy, since a read-only buffer would hide its array from those who upload it.
      return ByteBuffer.wrap(tensor.getRawData().toByteArray());
    }
    LongStream bits =
        switch (type) {
          case FLOAT -> tensor.getFloatDataList().stream().mapToLong(Float::floatToRawIntBits);
          case DOUBLE -> tensor.getDoubleDataList().stream().mapToLong(Double::doubleToRawLongBits);
          case INT64 -> tensor.getInt64DataList().stream().mapToLong(Long::longValue);
          default -> tensor.getInt32DataList().stream().mapToLong(Integer::longValue);
        };
    long[] values = bits.toArray();
    ByteBuffer bytes = ByteBuffer.allocate(Math.multiplyExact(values.length, type.bytes()));
    for (long value : values) {
      for (int i = 0; i < type.bytes(); i++) {
        bytes.put((byte) (value >> (Byte.SIZE * i)));
      }
    }
    return bytes.flip();
  }

  private static IOException fault(TensorProto tensor, String what) {
    return new ModelException("the tensor '" + tensor.getName() + "' " + what);
  }
}
