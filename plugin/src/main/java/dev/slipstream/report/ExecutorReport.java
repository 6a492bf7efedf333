package dev.slipstream.report;

import dev.slipstream.common.metrics.Counter;
import dev.slipstream.common.metrics.ExecutorEventBuffer.Entries;
import dev.slipstream.common.metrics.ExecutorEventBuffer.Reason;
import dev.slipstream.common.metrics.ExecutorEventBuffer.StageId;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.util.EnumMap;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;

/**
 * What an executor tells the driver. It travels as bytes, because Spark's RPC cannot deserialize
 * classes from {@code --jars}. In every version it starts with the version.
 */
record ExecutorReport(String executorId, long arenaUsedBytes, long arenaCapBytes, Entries entries) {
  /** The sender has another version of the plugin, so the rest may mean anything. */
  static final class OtherVersionException extends IOException {
    private static final long serialVersionUID = 1;

    OtherVersionException(String version) {
      super(version);
    }
  }

  byte[] encode(String version) throws IOException {
    ByteArrayOutputStream bytes = new ByteArrayOutputStream();
    DataOutputStream out = new DataOutputStream(bytes);
    out.writeUTF(version);
    out.writeUTF(executorId);
    out.writeLong(arenaUsedBytes);
    out.writeLong(arenaCapBytes);
    out.writeInt(entries.counts().size());
    for (var stage : entries.counts().entrySet()) {
      out.writeInt(stage.getKey().id());
      out.writeInt(stage.getKey().attempt());
      out.writeInt(stage.getValue().size());
      for (var count : stage.getValue().entrySet()) {
        out.writeUTF(count.getKey().name());
        out.writeLong(count.getValue());
      }
    }
    out.writeInt(entries.peers().size());
    for (var link : entries.peers().entrySet()) {
      write(link.getKey(), out);
      out.writeInt(link.getValue().size());
      for (String peer : link.getValue()) {
        out.writeUTF(peer);
      }
    }
    out.writeInt(entries.fallbacks().size());
    for (var fallback : entries.fallbacks().entrySet()) {
      write(fallback.getKey(), out);
      out.writeLong(fallback.getValue());
    }
    return bytes.toByteArray();
  }

  private static void write(Reason reason, DataOutputStream out) throws IOException {
    out.writeUTF(reason.what());
    out.writeUTF(reason.why());
  }

  /** Allocates nothing for a count, so what it makes is bounded by the bytes. */
  static ExecutorReport decode(byte[] bytes, String version) throws IOException {
    DataInputStream in = new DataInputStream(new ByteArrayInputStream(bytes));
    String senders = in.readUTF();
    if (!senders.equals(version)) {
      throw new OtherVersionException(senders);
    }
    ExecutorReport report =
        new ExecutorReport(in.readUTF(), in.readLong(), in.readLong(), new Entries());
    for (int stages = in.readInt(); stages > 0; stages--) {
      Map<Counter, Long> counts = new EnumMap<>(Counter.class);
      report.entries.counts().put(new StageId(in.readInt(), in.readInt()), counts);
      for (int left = in.readInt(); left > 0; left--) {
        counts.put(counter(in.readUTF()), in.readLong());
      }
    }
    for (int links = in.readInt(); links > 0; links--) {
      Set<String> peers = new HashSet<>();
      report.entries.peers().put(new Reason(in.readUTF(), in.readUTF()), peers);
      for (int left = in.readInt(); left > 0; left--) {
        peers.add(in.readUTF());
      }
    }
    for (int left = in.readInt(); left > 0; left--) {
      report.entries.fallbacks().put(new Reason(in.readUTF(), in.readUTF()), in.readLong());
    }
    return report;
  }

  private static Counter counter(String name) throws IOException {
    try {
      return Counter.valueOf(name);
    } catch (IllegalArgumentException e) {
      throw new IOException("there is no counter " + name, e);
    }
  }
}
