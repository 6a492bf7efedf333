package dev.slipstream.rdma.link;

import dev.slipstream.rdma.BufferPool;
import dev.slipstream.rdma.EndpointOptions;
import dev.slipstream.rdma.MemoryRegion;
import dev.slipstream.rdma.RdmaDevice;
import dev.slipstream.rdma.RdmaEndpoint;
import dev.slipstream.rdma.RemoteRegion;
import java.io.DataInputStream;
import java.io.EOFException;
import java.io.IOException;
import java.io.PrintWriter;
import java.net.InetSocketAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.List;
import java.util.Locale;
import java.util.Objects;
import java.util.Random;

/**
 * The command. Its two ends meet over TCP, where the client sends its endpoint's offer, and the
 * server its answer and a region with a known pattern. The client then reads that region.
 */
public final class LinkCommand {
  private static final Duration TIMEOUT = Duration.ofSeconds(20);
  private static final int GREETING = 0x534c4b31;
  private static final int MAX_PART_BYTES = 4096;

  private final LinkOptions options;
  private final PrintWriter out;

  private LinkCommand(LinkOptions options, PrintWriter out) {
    this.options = options;
    this.out = out;
  }

  /** Returns the exit status: 1 if the link does not work, and 2 for bad arguments. */
  public static int run(List<String> arguments, PrintWriter out, PrintWriter err) {
    if (arguments.contains("--help")) {
      LinkOptions.USAGE.lines().forEach(out::println);
      return 0;
    }
    LinkCommand link;
    try {
      link = new LinkCommand(LinkOptions.parse(arguments), out);
    } catch (IllegalArgumentException e) {
      err.println("link: " + e.getMessage());
      LinkOptions.USAGE.lines().forEach(err::println);
      return 2;
    }
    try (Socket socket = link.options.server() ? link.accept() : link.dial();
        RdmaDevice device = link.options.open(socket.getLocalAddress(), out)) {
      socket.setSoTimeout((int) TIMEOUT.toMillis());
      if (link.options.server()) {
        link.serve(socket, device);
      } else {
        link.measure(socket, device);
      }
      return 0;
    } catch (IOException e) {
      boolean gaveUp = e instanceof EOFException;
      err.println("link: " + (gaveUp ? "the other end gave up, and says why" : e.getMessage()));
      return 1;
    }
  }

  private Socket accept() throws IOException {
    InetSocketAddress address = options.address();
    try (ServerSocket listener = new ServerSocket(address.getPort(), 1, address.getAddress())) {
      out.println(
          "Waiting on " + address.getHostString() + ", TCP port " + listener.getLocalPort());
      return listener.accept();
    }
  }

  private Socket dial() throws IOException {
    Socket socket = new Socket();
    try {
      socket.connect(options.address(), (int) TIMEOUT.toMillis());
      return socket;
    } catch (IOException e) {
      socket.close();
      throw new IOException("no server at " + options.address() + ": " + e.getMessage(), e);
    }
  }

  private static ByteBuffer pattern() {
    byte[] bytes = new byte[LinkOptions.MAX_READ_BYTES];
    new Random(GREETING).nextBytes(bytes);
    return ByteBuffer.wrap(bytes);
  }

  private void serve(Socket socket, RdmaDevice device) throws IOException {
    try (BufferPool pool =
            new BufferPool(device, 1, LinkOptions.MAX_READ_BYTES, MemoryRegion.Access.REMOTE_READ);
        BufferPool.PooledBuffer source = Objects.requireNonNull(pool.tryLease());
        RdmaEndpoint endpoint = device.createEndpoint(EndpointOptions.depths(1, 0))) {
      source.bytes().put(pattern());
      byte[] answer = endpoint.accept(receive(socket));
      ByteBuffer region = ByteBuffer.allocate(RemoteRegion.BYTES);
      source.remote().writeTo(region);
      send(socket, answer);
      send(socket, region.array());
      socket.setSoTimeout(0);
      socket.setKeepAlive(true);
      receive(socket);
      out.println("The client has finished.");
    }
  }

  private void measure(Socket socket, RdmaDevice device) throws IOException {
    int depth = Math.min(ReadTimer.DEPTH, device.attributes().limits().depth());
    EndpointOptions polled =
        EndpointOptions.depths(depth, 0).withWaiting(EndpointOptions.Waiting.POLLING);
    try (BufferPool pool =
            new BufferPool(device, 1, LinkOptions.MAX_READ_BYTES, MemoryRegion.Access.LOCAL_WRITE);
        BufferPool.PooledBuffer target = Objects.requireNonNull(pool.tryLease());
        RdmaEndpoint endpoint = device.createEndpoint(polled)) {
      ByteBuffer expected = pattern();
      send(socket, endpoint.offer());
      endpoint.connect(receive(socket), TIMEOUT);
      endpoint
          .trafficClass()
          .ifPresent(value -> out.println("The queue pair has traffic class " + value));
      ReadTimer timer = new ReadTimer(endpoint, regionIn(receive(socket)), target, TIMEOUT);
      // Lets the JIT compile the path before anything is timed.
      timer.run(Long.BYTES, depth, options.duration());
      out.printf("%9s %12s %12s %14s%n", "bytes", "latency us", "MB/s", "heap B/read");
      for (int size : options.sizes()) {
        target.bytes().put(0, new byte[size]);
        ReadTimer.ReadTiming single = timer.run(size, 1, options.duration());
        ReadTimer.ReadTiming streamed = timer.run(size, depth, options.duration());
        if (!target.bytes().slice(0, size).equals(expected.slice(0, size))) {
          throw new IOException(
              "a read of " + size + " bytes brought other bytes than the server's");
        }
        double micros = single.nanosEach() / 1e3;
        double rate = size * 1e3 / streamed.nanosEach();
        out.printf(
            Locale.ROOT,
            "%9d %12.1f %12.1f %14.1f%n",
            size,
            micros,
            rate,
            streamed.heapBytesEach());
      }
      send(socket, new byte[0]);
      out.println("The link works, and the bytes that were read are right.");
    }
  }

  private static RemoteRegion regionIn(byte[] part) throws IOException {
    RemoteRegion region =
        part.length == RemoteRegion.BYTES ? RemoteRegion.readFrom(ByteBuffer.wrap(part)) : null;
    if (region == null || region.length() < LinkOptions.MAX_READ_BYTES) {
      throw new IOException("the server offers no region to read");
    }
    return region;
  }

  private static void send(Socket socket, byte[] part) throws IOException {
    ByteBuffer framed = ByteBuffer.allocate(2 * Integer.BYTES + part.length);
    socket.getOutputStream().write(framed.putInt(GREETING).putInt(part.length).put(part).array());
  }

  private static byte[] receive(Socket socket) throws IOException {
    DataInputStream in = new DataInputStream(socket.getInputStream());
    int length = in.readInt() == GREETING ? in.readInt() : -1;
    if (length < 0 || length > MAX_PART_BYTES) {
      throw new IOException("the other end is not this version's link command");
    }
    byte[] part = new byte[length];
    in.readFully(part);
    return part;
  }
}
