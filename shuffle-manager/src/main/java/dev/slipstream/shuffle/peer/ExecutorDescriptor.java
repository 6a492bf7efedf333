package dev.slipstream.shuffle.peer;

import dev.slipstream.natives.SharedMemory;
import dev.slipstream.shuffle.store.arena.ArenaLayout;
import dev.slipstream.shuffle.transport.arena.ArenaDescriptor;
import dev.slipstream.shuffle.transport.arena.RdmaLocation;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.EOFException;
import java.io.IOException;
import java.util.ArrayList;
import java.util.HexFormat;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * What an executor tells a peer in the handshake. It travels on Spark's own channel, so only an
 * authenticated peer gets the token and the key.
 *
 * @param localDirs where its shuffle files are, for a peer on the same host
 * @param arena null if it has no arena
 * @param mayHoldRaw false if its frames are compressed, and always will be
 */
public record ExecutorDescriptor(
    String applicationId,
    String executorId,
    List<String> localDirs,
    boolean mayHoldRaw,
    @Nullable ArenaDescriptor arena) {
  private static final int MAX_BYTES = 1 << 20;
  private static final int MAX_DIRS = 1024;

  byte[] encode() throws IOException {
    ByteArrayOutputStream bytes = new ByteArrayOutputStream();
    DataOutputStream out = new DataOutputStream(bytes);
    out.writeInt(ArenaLayout.VERSION);
    out.writeUTF(applicationId);
    out.writeUTF(executorId);
    out.writeInt(localDirs.size());
    for (String dir : localDirs) {
      out.writeUTF(dir);
    }
    out.writeBoolean(mayHoldRaw);
    out.writeBoolean(arena != null);
    if (arena != null) {
      out.writeLong(arena.layout().size());
      out.write(arena.tokenBytes());
      out.writeLong(arena.location().processId());
      out.writeInt(arena.location().descriptor());
      out.writeUTF(arena.location().name());
      RdmaLocation rdma = arena.rdma();
      out.writeBoolean(rdma != null);
      if (rdma != null) {
        out.writeUTF(rdma.kind());
        out.writeBoolean(rdma.contiguous());
        out.writeLong(rdma.address());
        out.writeLong(rdma.firstKey());
      }
    }
    return bytes.toByteArray();
  }

  static ExecutorDescriptor decode(byte[] bytes) throws IOException {
    if (bytes.length > MAX_BYTES) {
      throw new IOException(
          "the peer's descriptor has " + bytes.length + " bytes; the limit is " + MAX_BYTES);
    }
    DataInputStream in = new DataInputStream(new ByteArrayInputStream(bytes));
    try {
      int version = in.readInt();
      if (version != ArenaLayout.VERSION) {
        throw new IOException(
            "the peer has arena layout " + version + ", and we have " + ArenaLayout.VERSION);
      }
      String applicationId = in.readUTF();
      String executorId = in.readUTF();
      int dirCount = in.readInt();
      if (dirCount < 1 || dirCount > MAX_DIRS) {
        throw new IOException(
            "the peer's descriptor lists " + dirCount + " folders; the limit is " + MAX_DIRS);
      }
      List<String> localDirs = new ArrayList<>();
      while (localDirs.size() < dirCount) {
        localDirs.add(in.readUTF());
      }
      boolean mayHoldRaw = in.readBoolean();
      ArenaDescriptor arena = in.readBoolean() ? decodeArena(in) : null;
      return new ExecutorDescriptor(applicationId, executorId, localDirs, mayHoldRaw, arena);
    } catch (EOFException | IllegalArgumentException e) {
      throw new IOException("the peer's descriptor is malformed: " + e, e);
    }
  }

  private static ArenaDescriptor decodeArena(DataInputStream in) throws IOException {
    return new ArenaDescriptor(
        new ArenaLayout(in.readLong()),
        HexFormat.of().formatHex(in.readNBytes(ArenaLayout.TOKEN_BYTES)),
        new SharedMemory.Location(in.readLong(), in.readInt(), in.readUTF()),
        in.readBoolean()
            ? new RdmaLocation(in.readUTF(), in.readBoolean(), in.readLong(), in.readLong())
            : null);
  }
}
