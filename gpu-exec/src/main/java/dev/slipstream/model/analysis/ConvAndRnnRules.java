package dev.slipstream.model.analysis;

import java.util.Collections;
import java.util.List;
import java.util.stream.IntStream;

/** The layers of convolutional and recurrent networks. */
final class ConvAndRnnRules {
  private static final int FIRST_SPATIAL_AXIS = 2;

  private ConvAndRnnRules() {}

  static void addTo(ShapeRuleTable rules) {
    rules.one("Conv ConvInteger", call -> convolve(call, 1));
    rules.one("QLinearConv", call -> convolve(call, 3));
    rules.one("ConvTranspose", ConvAndRnnRules::convolveTransposed);
    // MaxPool's second output is left unknown: its indexes count through the whole batch.
    rules.one(
        "AveragePool LpPool MaxPool", call -> slide(call, call.node().integers("kernel_shape")));
    rules.one("GlobalAveragePool GlobalLpPool GlobalMaxPool", ConvAndRnnRules::poolGlobally);
    rules.one("GroupNormalization InstanceNormalization LRN", ConvAndRnnRules::images);
    rules.one("BatchNormalization", ConvAndRnnRules::normalizeBatch);
    rules.one("Resize", ConvAndRnnRules::resize);
    rules.many("GRU LSTM RNN", ConvAndRnnRules::recur);
  }

  /** The input of a layer that works on each index of the first axis alone. */
  private static TensorInfo images(NodeContext call) {
    return call.firstAmongWeights().withinRowFrom(1).mapped();
  }

  private static TensorInfo normalizeBatch(NodeContext call) {
    if (call.integer("training_mode", 0) != 0 || call.node().outputs().size() > 1) {
      throw new AnalysisException("takes its statistics from the batch, as it is in training mode");
    }
    return images(call);
  }

  private static TensorInfo poolGlobally(NodeContext call) {
    int spatial = images(call).rank() - FIRST_SPATIAL_AXIS;
    return images(call).spliced(FIRST_SPATIAL_AXIS, spatial, Collections.nCopies(spatial, 1L));
  }

  private static TensorInfo convolve(NodeContext call, int weights) {
    TensorInfo filters = call.weights(weights);
    return slide(call, filters.dimensions().subList(FIRST_SPATIAL_AXIS, filters.rank()))
        .resized(1, filters.size(0));
  }

  private static TensorInfo slide(NodeContext call, List<Long> window) {
    TensorInfo result = images(call);
    for (int i = 0; i < window.size(); i++) {
      long size = result.size(FIRST_SPATIAL_AXIS + i);
      long stride = call.entry("strides", i, 1);
      long before = call.entry("pads", i, 0);
      long slack = size + before + call.entry("pads", window.size() + i, 0) - span(call, window, i);
      long steps = slack / stride;
      if (padsToSame(call)) {
        steps = (size - 1) / stride;
      } else if (call.integer("ceil_mode", 0) != 0
          && slack % stride != 0
          && (steps + 1) * stride < size + before) {
        steps++;
      }
      result = result.resized(FIRST_SPATIAL_AXIS + i, steps + 1);
    }
    return result;
  }

  private static TensorInfo convolveTransposed(NodeContext call) {
    TensorInfo filters = call.weights(1);
    List<Long> window = filters.dimensions().subList(FIRST_SPATIAL_AXIS, filters.rank());
    TensorInfo result = images(call).resized(1, filters.size(1) * call.integer("group", 1));
    for (int i = 0; i < window.size(); i++) {
      long size = result.size(FIRST_SPATIAL_AXIS + i);
      long stride = call.entry("strides", i, 1);
      long pads = call.entry("pads", i, 0) + call.entry("pads", window.size() + i, 0);
      long grown =
          padsToSame(call)
              ? size * stride
              : (size - 1) * stride
                  + span(call, window, i)
                  + call.entry("output_padding", i, 0)
                  - pads;
      result = result.resized(FIRST_SPATIAL_AXIS + i, call.entry("output_shape", i, grown));
    }
    return result;
  }

  private static boolean padsToSame(NodeContext call) {
    return call.node().string("auto_pad", "").startsWith("SAME");
  }

  private static long span(NodeContext call, List<Long> window, int index) {
    return (window.get(index) - 1) * call.entry("dilations", index, 1) + 1;
  }

  private static TensorInfo resize(NodeContext call) {
    if (call.node().string("coordinate_transformation_mode", "").equals("tf_crop_and_resize")
        || !call.node().string("keep_aspect_ratio_policy", "stretch").equals("stretch")) {
      throw new AnalysisException("crops, or keeps an aspect ratio");
    }
    TensorInfo result = call.data(0).mapped();
    int given = call.node().inputs().size() - 1;
    for (int i = 0; i < call.any(given).elements(); i++) {
      int axis = result.resolve(call.entry("axes", i, i));
      if (given == 3) {
        long size = call.sizes(given).get(i);
        result = size == result.size(axis) ? result : result.resized(axis, size);
      } else {
        float scale = call.tensor(given).bytes().getFloat(i * Float.BYTES);
        result = scale == 1 ? result : result.resized(axis, (long) (scale * result.size(axis)));
      }
    }
    return result;
  }

  /** Inputs are [steps, batch, features], and states [directions, batch, hidden]. */
  private static List<TensorInfo> recur(NodeContext call) {
    if (call.integer("layout", 0) != 0) {
      throw new AnalysisException("has its batch first");
    }
    IntStream.of(1, 2, 3, 7).filter(call::has).forEach(call::weights);
    TensorInfo input = call.data(0);
    TensorInfo weights = call.weights(2);
    AxisAlignment states =
        new AxisAlignment(3).add(input, own -> own == 1 ? 1 : AxisAlignment.SUMMED);
    if (call.has(4)) {
      states.add(call.data(4), own -> 1);
    }
    IntStream.of(5, 6).filter(call::has).forEach(start -> states.add(call.data(start), own -> own));
    TensorInfo state = states.value().resized(0, weights.size(0)).resized(2, weights.size(2));
    return List.of(state.spliced(0, 0, List.of(input.size(0))), state, state);
  }
}
