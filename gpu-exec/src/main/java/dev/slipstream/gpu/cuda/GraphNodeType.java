package dev.slipstream.gpu.cuda;

import java.util.Arrays;

/** What a node of a graph does. */
public enum GraphNodeType {
  KERNEL(0),
  MEMCPY(1),
  MEMSET(2),
  HOST(3),
  /** A child graph. */
  GRAPH(4),
  EMPTY(5),
  WAIT_EVENT(6),
  EVENT_RECORD(7),
  /** A kind that only another library's calls add, such as an allocation. */
  OTHER(-1);

  final int code;

  GraphNodeType(int code) {
    this.code = code;
  }

  static GraphNodeType of(int code) {
    return Arrays.stream(values()).filter(type -> type.code == code).findAny().orElse(OTHER);
  }
}
