package dev.slipstream.gpu.cuda;

import java.util.Arrays;

/** How {@link GraphExecutable#update} went. After any error the executable is as it was. */
public enum GraphUpdateResult {
  SUCCESS(0),
  ERROR(1),
  ERROR_TOPOLOGY_CHANGED(2),
  ERROR_NODE_TYPE_CHANGED(3),
  ERROR_FUNCTION_CHANGED(4),
  ERROR_PARAMETERS_CHANGED(5),
  ERROR_NOT_SUPPORTED(6),
  ERROR_UNSUPPORTED_FUNCTION_CHANGE(7),
  ERROR_ATTRIBUTES_CHANGED(8);

  final int code;

  GraphUpdateResult(int code) {
    this.code = code;
  }

  static GraphUpdateResult of(int code) {
    return Arrays.stream(values()).filter(result -> result.code == code).findAny().orElse(ERROR);
  }
}
