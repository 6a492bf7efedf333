package dev.slipstream.rdma.verbs;

import dev.slipstream.rdma.RdmaException;
import java.nio.ByteBuffer;
import java.util.HexFormat;

/** All that the other end needs to connect to a queue pair, with no help from {@code rdma_cm}. */
record VerbsAddress(
    String gid, int lid, int queuePair, int firstSequence, int mtu, int responderReads) {

  private static final int BYTES = VerbsPort.GID_BYTES + 5 * Integer.BYTES;

  byte[] gidBytes() {
    return HexFormat.of().parseHex(gid);
  }

  byte[] encode() {
    return ByteBuffer.allocate(BYTES)
        .put(gidBytes())
        .putInt(lid)
        .putInt(queuePair)
        .putInt(firstSequence)
        .putInt(mtu)
        .putInt(responderReads)
        .array();
  }

  static VerbsAddress decode(byte[] bytes) throws RdmaException {
    if (bytes.length != BYTES) {
      throw new RdmaException("a verbs address has " + BYTES + " bytes, not " + bytes.length);
    }
    ByteBuffer in = ByteBuffer.wrap(bytes).position(VerbsPort.GID_BYTES);
    return new VerbsAddress(
        HexFormat.of().formatHex(bytes, 0, VerbsPort.GID_BYTES),
        in.getInt(),
        in.getInt(),
        in.getInt(),
        in.getInt(),
        in.getInt());
  }
}
