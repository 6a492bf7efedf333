package dev.slipstream.rdma.fabric;

import dev.slipstream.rdma.ConnectionMode;
import dev.slipstream.rdma.DeviceAttributes;
import dev.slipstream.rdma.DeviceOptions;
import dev.slipstream.rdma.EndpointOptions;
import dev.slipstream.rdma.MemoryRegion;
import dev.slipstream.rdma.RdmaException;
import dev.slipstream.rdma.engine.ConnectionListener;
import dev.slipstream.rdma.engine.EndpointQueues;
import dev.slipstream.rdma.engine.NativeDevice;
import dev.slipstream.rdma.engine.ProviderChannel;
import dev.slipstream.rdma.engine.WorkRequestLayout;
import java.nio.ByteBuffer;
import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.security.SecureRandom;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import org.jspecify.annotations.Nullable;

/** A libfabric domain, with either a listener or the datagram endpoints that ours share. */
final class FabricDevice extends NativeDevice {
  private static final SecureRandom RANDOM = new SecureRandom();

  private final FabricPort port;
  private final DeviceAttributes attributes;
  private final List<DatagramEndpoints> datagramGroups = new CopyOnWriteArrayList<>();
  private long handle;
  private @Nullable FabricListener listener;

  FabricDevice(FabricPort port, DeviceOptions options) throws RdmaException {
    super(options);
    this.port = port;
    attributes = port.attributes(options);
  }

  @Override
  protected void start(DeviceOptions options) throws RdmaException {
    port.requireSupportFor(options.path());
    byte[] authKey =
        attributes.memory().authKey() ? digest(options.authKey().orElseThrow()) : new byte[0];
    long[] result = new long[1];
    FabricLibrary.check(
        FabricLibrary.openDevice(port.info(), authKey, authKey.length, result), "open " + port);
    handle = result[0];
    if (port.connection() == ConnectionMode.MANAGED) {
      listener = new FabricListener(this);
    }
  }

  /** A provider takes as many bytes as its keys have, so each must depend on the whole secret. */
  private static byte[] digest(ByteBuffer secret) {
    try {
      MessageDigest digest = MessageDigest.getInstance("SHA-512");
      digest.update(secret.duplicate());
      return digest.digest();
    } catch (NoSuchAlgorithmException e) {
      throw new IllegalStateException(e);
    }
  }

  long handle() {
    return handle;
  }

  FabricPort port() {
    return port;
  }

  @Override
  public DeviceAttributes attributes() {
    return attributes;
  }

  @Override
  protected String dialect() {
    return port.dialect();
  }

  /** An address, then a ticket or a tag. */
  @Override
  protected int handshakeBytes() {
    return FabricLibrary.ADDRESS_BYTES + ConnectionListener.TICKET_BYTES;
  }

  @Override
  protected Registration pin(long address, long length, MemoryRegion.Access access, String action)
      throws RdmaException {
    int keyBits = attributes.memory().keyBits();
    long key = keyBits == 0 ? 0 : RANDOM.nextLong() >>> (Long.SIZE - keyBits);
    long[] result = {0, 0, key};
    int mode = WorkRequestLayout.access(access);
    FabricLibrary.check(FabricLibrary.register(handle, address, length, mode, key, result), action);
    return new Registration(result[0], result[1], result[2]);
  }

  @Override
  protected void unpin(long region) {
    FabricLibrary.deregister(region);
  }

  /** A group more only when all are full, for each costs the provider's buffers. */
  @Override
  protected Object newLock(EndpointOptions options) {
    if (listener != null) {
      return new Object();
    }
    for (int index = 0; ; index++) {
      if (index == datagramGroups.size()) {
        datagramGroups.add(new DatagramEndpoints(this));
      }
      if (datagramGroups.get(index).tryAdmit(options)) {
        return datagramGroups.get(index);
      }
    }
  }

  @Override
  protected ProviderChannel openChannel(EndpointQueues queues) throws RdmaException {
    return listener == null
        ? new DatagramChannel((DatagramEndpoints) queues.lock(), queues)
        : new ConnectedChannel(this, listener, queues);
  }

  @Override
  protected void halt() {
    datagramGroups.forEach(DatagramEndpoints::close);
  }

  @Override
  protected void release() {
    if (handle != 0) {
      FabricLibrary.closeDevice(handle);
    }
  }
}
