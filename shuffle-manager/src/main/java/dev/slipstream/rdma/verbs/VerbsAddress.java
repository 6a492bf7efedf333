package dev.slipstream.rdma.verbs;

import java.nio.ByteBuffer;
import java.util.HexFormat;

/** All that the other end needs to connect to a queue pair, with no help from {@code rdma_cm}. */
record VerbsAddress(
    String gid, int lid, int queuePair, int firstSequence, int mtu, int responderReads) {
  static final int BYTES = VerbsPort.GID_BYTES + 5 * Integer.BYTES;

  byte[] gidBytes() {
    return HexFormat.of().parseHex(gid);
  }

  void writeTo(ByteBuffer out) {
    out.put(gidBytes()).putInt(lid).putInt(queuePair);
    out.putInt(firstSequence).putInt(mtu).putInt(responderReads);
  }

  static VerbsAddress readFrom(ByteBuffer in) {
    byte[] gid = new byte[VerbsPort.GID_BYTES];
    in.get(gid);
    String hex = HexFormat.of().formatHex(gid);
    return new VerbsAddress(hex, in.getInt(), in.getInt(), in.getInt(), in.getInt(), in.getInt());
  }
}
