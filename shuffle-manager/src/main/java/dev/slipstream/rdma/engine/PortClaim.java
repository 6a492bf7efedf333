package dev.slipstream.rdma.engine;

import dev.slipstream.rdma.RdmaException;
import dev.slipstream.rdma.engine.PosixPolling.PosixCalls;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.concurrent.ThreadLocalRandom;

/**
 * A process's turn at one of a host's ports, so that processes that start together spread evenly. A
 * claim is a name in Linux's abstract socket namespace: taking it is atomic, needs no file or
 * right, and ends with the process. Nothing listens there.
 */
public final class PortClaim implements AutoCloseable {
  private static final int AF_UNIX = 1;
  private static final int SOCK_STREAM = 1;
  private static final int MAX_TURNS = 256;
  private static final int MAX_NAME_BYTES = 100;

  private final int descriptor;
  private final int index;

  private PortClaim(int descriptor, int index) {
    this.descriptor = descriptor;
    this.index = index;
  }

  /** Claims the one of these ports that has the fewest claims. */
  public static PortClaim leastUsed(List<String> ports) throws RdmaException {
    int descriptor = PosixCalls.socket(AF_UNIX, SOCK_STREAM | PosixPolling.O_CLOEXEC, 0);
    PosixPolling.checkErrno(descriptor, "claim a port");
    // Pods do not see each other's claims, and spread by chance.
    int start = ThreadLocalRandom.current().nextInt(ports.size());
    for (int step = 0; step < MAX_TURNS * ports.size(); step++) {
      int index = (start + step) % ports.size();
      if (bind(descriptor, "slipstream " + step / ports.size() + " " + ports.get(index))) {
        return new PortClaim(descriptor, index);
      }
    }
    return new PortClaim(descriptor, start);
  }

  private static boolean bind(int descriptor, String name) {
    byte[] text = name.getBytes(StandardCharsets.UTF_8);
    ByteBuffer address = ByteBuffer.allocate(Short.BYTES + 1 + MAX_NAME_BYTES);
    address.order(ByteOrder.nativeOrder()).putShort((short) AF_UNIX).put((byte) 0);
    address.put(text, 0, Math.min(text.length, MAX_NAME_BYTES));
    return PosixCalls.bind(descriptor, address.array(), address.position()) == 0;
  }

  /** Of the port in the list. */
  public int index() {
    return index;
  }

  /** Call once. */
  @Override
  public void close() {
    PosixCalls.close(descriptor);
  }
}
