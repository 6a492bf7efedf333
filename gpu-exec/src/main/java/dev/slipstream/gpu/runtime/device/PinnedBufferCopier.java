package dev.slipstream.gpu.runtime.device;

import dev.slipstream.gpu.plan.LaunchPlan;
import dev.slipstream.gpu.runtime.bucket.BucketPlan;
import dev.slipstream.model.tensor.Shape;
import dev.slipstream.model.tensor.Tensor;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;

/** Moves a batch between the heap and a slot's pinned buffer. */
final class PinnedBufferCopier {
  private PinnedBufferCopier() {}

  /** Pads with copies of the last row: zeros could be an invalid index, and fail the batch. */
  static void write(BatchRequest request, ByteBuffer pinned) {
    for (int i = 0; i < request.inputs().size(); i++) {
      Tensor input = request.inputs().get(i);
      pinned.position(request.bucket().pinnedInput(i)).put(input.bytes());
      if (request.padding() > 0) {
        ByteBuffer lastRow = input.slice(input.rows() - 1, 1).bytes();
        for (int row = 0; row < request.padding(); row++) {
          pinned.put(lastRow.rewind());
        }
      }
    }
  }

  /** Copies the outputs, without their padding, to the heap. */
  static List<Tensor> read(BatchRequest request, ByteBuffer pinned) {
    BucketPlan bucket = request.bucket();
    if (bucket.plan().errorFlag().isPresent() && pinned.getInt(bucket.pinnedErrorFlag()) != 0) {
      throw new IllegalArgumentException(
          request.workload() + " met an index out of range, or a division by zero, in a row");
    }
    List<Tensor> outputs = new ArrayList<>();
    for (int i = 0; i < bucket.plan().outputs().size(); i++) {
      LaunchPlan.Binding binding = bucket.plan().outputs().get(i);
      byte[] bytes = new byte[realBytes(request, binding)];
      pinned.get(bucket.pinnedOutput(i), bytes);
      Tensor output =
          Tensor.of(binding.type(), realShape(request, binding), ByteBuffer.wrap(bytes));
      outputs.add(binding.labels().isEmpty() ? output : labelled(output, binding.labels()));
    }
    return outputs;
  }

  private static int realBytes(BatchRequest request, LaunchPlan.Binding output) {
    return Math.toIntExact(realShape(request, output).elements() * output.type().bytes());
  }

  private static Shape realShape(BatchRequest request, LaunchPlan.Binding output) {
    Shape padded = output.shape();
    return request.padding() == 0 ? padded : padded.withRows(padded.get(0) - request.padding());
  }

  private static Tensor labelled(Tensor indexes, List<String> labels) {
    List<String> strings = new ArrayList<>();
    for (ByteBuffer bytes = indexes.bytes(); bytes.hasRemaining(); ) {
      long index = bytes.getLong();
      if (index < 0 || index >= labels.size()) {
        throw new IllegalArgumentException(
            "the model chose label " + index + ", but has " + labels.size() + " labels");
      }
      strings.add(labels.get((int) index));
    }
    return Tensor.ofStrings(indexes.shape(), strings);
  }
}
