package dev.slipstream.rdma.engine;

import dev.slipstream.natives.SharedMemory;
import dev.slipstream.rdma.DeviceAttributes;
import dev.slipstream.rdma.DeviceOptions;
import dev.slipstream.rdma.EndpointOptions;
import dev.slipstream.rdma.MemoryRegion;
import dev.slipstream.rdma.NotSupportedException;
import dev.slipstream.rdma.RdmaDevice;
import dev.slipstream.rdma.RdmaEndpoint;
import dev.slipstream.rdma.RdmaException;
import dev.slipstream.rdma.WrongStateException;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.locks.ReadWriteLock;
import java.util.concurrent.locks.ReentrantReadWriteLock;
import org.jspecify.annotations.Nullable;

/** Owns a device's regions, endpoints and thread, and closes them in an order that is safe. */
public abstract class NativeDevice implements RdmaDevice {
  /** A queue this deep fits every card, and bounds what one endpoint can cost. */
  public static final int MAX_DEPTH = 8192;

  /** Verbs has no way to ask for its limit, and every card takes this much. */
  public static final int MAX_INLINE_BYTES = 64;

  /** What the provider calls a region, here and at a peer. */
  public record Registration(long handle, long localKey, long remoteKey) {}

  private final boolean allowRemoteWrites;
  private final EventLoop loop;
  private final EndpointTable endpoints = new EndpointTable();
  private final Set<NativeRegion> regions = new HashSet<>();
  private final List<SharedMemory> lingering = new ArrayList<>();

  /**
   * Keeps closing away from new endpoints, which so wait for no registration and not for each
   * other.
   */
  private final ReadWriteLock creation = new ReentrantReadWriteLock();

  private volatile boolean closed;
  private volatile @Nullable String failure;

  protected NativeDevice(DeviceOptions options) throws RdmaException {
    allowRemoteWrites = options.allowRemoteWrites();
    loop = EventLoop.start("slipstream-rdma", this::fail);
  }

  /** Finishes making the device, or closes it and throws. */
  public final synchronized RdmaDevice open(DeviceOptions options) throws RdmaException {
    try {
      start(options);
      return this;
    } catch (RdmaException | RuntimeException e) {
      close();
      throw e;
    }
  }

  /** Opens what is native. {@link #release} follows also if this gets only halfway. */
  protected abstract void start(DeviceOptions options) throws RdmaException;

  /** Devices that can connect to each other have the same. */
  protected abstract String dialect();

  /** The size of the body of every offer and answer. */
  protected abstract int handshakeBytes();

  protected abstract Registration pin(
      long address, long length, MemoryRegion.Access access, String action) throws RdmaException;

  protected abstract void unpin(long handle);

  /**
   * The lock of a new endpoint. Those that share something native share it too. Calls come one at a
   * time.
   */
  protected Object newLock(EndpointOptions options) {
    return new Object();
  }

  protected abstract ProviderChannel openChannel(EndpointQueues queues) throws RdmaException;

  /** The first step of closing, and the last of a failure: stops what endpoints share. */
  protected void halt() {}

  /** The last step of closing, when no endpoint or region is left. */
  protected abstract void release();

  public final EventLoop loop() {
    return loop;
  }

  public final boolean allowsRemoteWrites() {
    return allowRemoteWrites;
  }

  /** Null once it has failed or is closed. */
  public final @Nullable EndpointQueues endpoint(int id) {
    return endpoints.get(id);
  }

  public final List<EndpointQueues> endpoints() {
    return endpoints.all();
  }

  final void forget(int id) {
    endpoints.remove(id);
  }

  @Override
  public final MemoryRegion register(long address, long length, MemoryRegion.Access access)
      throws RdmaException {
    return register(address, length, access, null);
  }

  @Override
  public final MemoryRegion register(SharedMemory memory, MemoryRegion.Access access)
      throws RdmaException {
    if (!memory.retain()) {
      throw new WrongStateException(RdmaEndpoint.State.CLOSED, "the memory is closed");
    }
    try {
      return register(memory.address(), memory.size(), access, memory);
    } catch (RdmaException | RuntimeException e) {
      memory.release();
      throw e;
    }
  }

  private synchronized MemoryRegion register(
      long address, long length, MemoryRegion.Access access, @Nullable SharedMemory retained)
      throws RdmaException {
    requireOpen();
    if (length < 1) {
      throw new IllegalArgumentException("a region cannot have " + length + " bytes");
    }
    if (access == MemoryRegion.Access.REMOTE_WRITE && !allowRemoteWrites) {
      throw new NotSupportedException(this + " was opened with no remote writes allowed");
    }
    Registration registration =
        pin(address, length, access, "register " + length / 1024 + " KiB with " + this);
    NativeRegion region = new NativeRegion(this, address, length, access, registration, retained);
    regions.add(region);
    return region;
  }

  final synchronized void deregister(NativeRegion region) {
    if (!regions.remove(region)) {
      return;
    }
    region.refuseRequests();
    endpoints().forEach(endpoint -> endpoint.stopUsing(region));
    region.reclaim();
    unpin(region.registration.handle());
    SharedMemory memory = region.retained;
    if (memory == null) {
      return;
    }
    // Software checks a peer's key when its request arrives, and touches the memory later.
    if (region.access() != MemoryRegion.Access.LOCAL_WRITE && attributes().targetDrivesProgress()) {
      lingering.add(memory);
    } else {
      memory.release();
    }
  }

  @Override
  public final RdmaEndpoint createEndpoint(EndpointOptions options) throws RdmaException {
    DeviceAttributes.DeviceLimits limits = attributes().limits();
    int depth = Math.max(options.sendDepth(), options.receiveDepth());
    requireWithin(depth, limits.depth(), "requests in a queue");
    requireWithin(options.pieces(), limits.pieces(), "pieces in a request");
    requireWithin(options.inlineBytes(), limits.inlineBytes(), "inline bytes");
    creation.readLock().lock();
    try {
      requireOpen();
      return open(endpoints.add(id -> new EndpointQueues(this, id, options)));
    } finally {
      creation.readLock().unlock();
    }
  }

  private RdmaEndpoint open(EndpointQueues queues) throws RdmaException {
    try {
      NativeEndpoint endpoint = queues.open();
      queues.wake();
      return endpoint;
    } catch (RdmaException | RuntimeException e) {
      forget(queues.id());
      throw e;
    }
  }

  /** After a fault on the device's thread, nothing that it serves can be trusted to go on. */
  private void fail(Throwable fault) {
    String why = "the thread of " + this + " failed: " + fault;
    stopCreating(() -> failure = Objects.requireNonNullElse(failure, why));
    endpoints().forEach(endpoint -> endpoint.abort(why));
    halt();
  }

  /** Waits for the endpoints that are being made, and sets what refuses further ones. */
  private void stopCreating(Runnable refusal) {
    creation.writeLock().lock();
    try {
      refusal.run();
    } finally {
      creation.writeLock().unlock();
    }
  }

  final void requireWithin(long wanted, int limit, String what) throws NotSupportedException {
    if (wanted > limit) {
      throw new NotSupportedException(
          this + " takes at most " + limit + " " + what + ", not " + wanted);
    }
  }

  private void requireOpen() throws WrongStateException {
    if (closed) {
      throw new WrongStateException(RdmaEndpoint.State.CLOSED, this + " is closed");
    }
    String why = failure;
    if (why != null) {
      throw new WrongStateException(RdmaEndpoint.State.ERROR, why);
    }
  }

  @Override
  public final synchronized void close() {
    if (!closed) {
      stopCreating(() -> closed = true);
      loop.close();
      // Halting may fail some, which takes them off the list.
      List<EndpointQueues> open = endpoints();
      halt();
      open.forEach(EndpointQueues::close);
      List.copyOf(regions).forEach(this::deregister);
      release();
      lingering.forEach(SharedMemory::release);
    }
  }

  @Override
  public final String toString() {
    return attributes().description();
  }
}
