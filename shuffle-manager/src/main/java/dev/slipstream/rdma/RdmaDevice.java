package dev.slipstream.rdma;

import dev.slipstream.natives.SharedMemory;

/**
 * An open port, with one daemon thread that sleeps until the device has an event. It owns the
 * regions and endpoints made from it. Any thread may use it.
 */
public interface RdmaDevice extends AutoCloseable {
  DeviceAttributes attributes();

  /**
   * Pins memory. The caller keeps it mapped until the region is closed or, if peers have access to
   * it, until this device is: a software provider may be halfway through an answer.
   */
  MemoryRegion register(long address, long length, MemoryRegion.Access access) throws RdmaException;

  /** Pins all of the memory, and keeps it mapped for as long as the device needs it. */
  default MemoryRegion register(SharedMemory memory, MemoryRegion.Access access)
      throws RdmaException {
    return register(memory.address(), memory.size(), access);
  }

  /**
   * Makes an endpoint in the state {@link RdmaEndpoint.State#INITIAL}.
   *
   * @throws NotSupportedException if the options exceed {@link DeviceAttributes#limits}
   */
  RdmaEndpoint createEndpoint(EndpointOptions options) throws RdmaException;

  /** Closes every endpoint and region that is still open, then the device. */
  @Override
  void close();
}
