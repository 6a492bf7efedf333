package dev.slipstream.rdma.engine;

import dev.slipstream.natives.SharedMemory;
import dev.slipstream.rdma.MemoryRegion;
import dev.slipstream.rdma.RdmaEndpoint;
import dev.slipstream.rdma.RemoteRegion;
import dev.slipstream.rdma.WrongStateException;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;

/** A region of a {@link NativeDevice}. */
final class NativeRegion implements MemoryRegion {
  final NativeDevice.Registration registration;
  final @Nullable SharedMemory retained;

  final Set<AbandonedRequests> abandoned = ConcurrentHashMap.newKeySet();

  private final NativeDevice device;
  private final long address;
  private final Access access;
  private final RemoteRegion remote;
  private volatile boolean closed;

  NativeRegion(
      NativeDevice device,
      long address,
      long length,
      Access access,
      NativeDevice.Registration registration,
      @Nullable SharedMemory retained) {
    this.device = device;
    this.address = address;
    this.access = access;
    this.registration = registration;
    this.retained = retained;
    long base = device.attributes().memory().virtualAddresses() ? address : 0;
    remote = new RemoteRegion(base, registration.remoteKey(), length);
  }

  /** Checks that a request on this device may use the region. Call under the endpoint's lock. */
  static NativeRegion usable(MemoryRegion region, NativeDevice device, boolean lands)
      throws WrongStateException {
    if (!(region instanceof NativeRegion ours) || ours.device != device) {
      throw new IllegalArgumentException("the region is not registered with " + device);
    }
    if (lands && ours.access == Access.REMOTE_READ) {
      throw new IllegalArgumentException("nothing can land in a region that is only for reading");
    }
    if (ours.closed) {
      throw new WrongStateException(RdmaEndpoint.State.CLOSED, "the region is closed");
    }
    return ours;
  }

  void refuseRequests() {
    closed = true;
  }

  @Override
  public long address() {
    return address;
  }

  @Override
  public long length() {
    return remote.length();
  }

  @Override
  public Access access() {
    return access;
  }

  @Override
  public RemoteRegion remote() {
    return remote;
  }

  @Override
  public boolean isWithheld(long offset, long bytes) {
    return !abandoned.isEmpty()
        && abandoned.stream().anyMatch(requests -> requests.touches(address + offset, bytes));
  }

  @Override
  public void reclaim() {
    abandoned.forEach(AbandonedRequests::stop);
  }

  @Override
  public void close() {
    device.deregister(this);
  }
}
