package dev.slipstream.rdma.verbs;

import dev.slipstream.natives.Errno;
import dev.slipstream.rdma.ConnectionMode;
import dev.slipstream.rdma.DeviceAttributes;
import dev.slipstream.rdma.DeviceOptions;
import dev.slipstream.rdma.MemoryRegion;
import dev.slipstream.rdma.RdmaException;
import dev.slipstream.rdma.engine.CompletionBatch;
import dev.slipstream.rdma.engine.EndpointQueues;
import dev.slipstream.rdma.engine.NativeDevice;
import dev.slipstream.rdma.engine.PosixPolling;
import dev.slipstream.rdma.engine.ProviderChannel;
import dev.slipstream.rdma.engine.WorkRequestLayout;
import java.util.HexFormat;
import org.jspecify.annotations.Nullable;

/** A verbs port with its protection domain, and one completion channel for all its endpoints. */
final class VerbsDevice extends NativeDevice {
  private final VerbsPort port;
  private long handle;
  private VerbsPath path = VerbsPath.UNMARKED;
  private @Nullable RdmaCmListener cmListener;
  private DeviceAttributes attributes;

  VerbsDevice(VerbsPort port, DeviceOptions options) throws RdmaException {
    super(options);
    this.port = port;
    attributes = port.attributes(options, ConnectionMode.MANUAL);
  }

  @Override
  protected void start(DeviceOptions options) throws RdmaException {
    long[] result = new long[3];
    PosixPolling.check(VerbsLibrary.openDevice(port.device(), result), "open " + port.device());
    handle = result[0];
    path = VerbsPath.of(handle, port, options);
    attributes = attributes.noting(path.toString());

    int completions = (int) result[1];
    int faults = (int) result[2];
    loop().watch(completions, () -> checkRemoved(completions, takeCompletionEvent()));
    loop().watch(faults, () -> checkRemoved(faults, takeFault()));
    if (options.connection().orElse(ConnectionMode.MANAGED) == ConnectionMode.MANAGED) {
      try {
        cmListener = new RdmaCmListener(this, port, options);
        attributes = port.attributes(options, ConnectionMode.MANAGED).noting(path.toString());
      } catch (RdmaException e) {
        if (options.connection().isPresent()) {
          throw e;
        }
        attributes = attributes.noting("without rdma_cm: " + e.getMessage());
      }
    }
  }

  /** A device that was removed keeps its descriptors readable, with an error, for ever. */
  private void checkRemoved(int descriptor, int status) {
    if (status < 0 && status != -PosixPolling.EAGAIN) {
      loop().unwatch(descriptor);
      String cause = this + " has failed or was removed: " + Errno.describe(-status);
      endpoints().forEach(endpoint -> endpoint.end(cause));
    }
  }

  private int takeCompletionEvent() {
    int id = VerbsLibrary.nextCompleted(handle);
    EndpointQueues endpoint = endpoint(id);
    if (endpoint != null) {
      endpoint.wake();
    }
    return id;
  }

  private int takeFault() {
    byte[] cause = new byte[CompletionBatch.CAUSE_BYTES];
    int id = VerbsLibrary.nextFault(handle, cause);
    EndpointQueues endpoint = endpoint(id);
    if (endpoint != null) {
      endpoint.end(
          "a queue pair on " + this + " broke: " + WorkRequestLayout.text(cause, 0, cause.length));
    }
    return id;
  }

  long handle() {
    return handle;
  }

  VerbsPath path() {
    return path;
  }

  /** Where the port's GID is now. */
  int gidIndex() throws RdmaException {
    byte[] gid = HexFormat.of().parseHex(port.gid());
    return PosixPolling.check(
        VerbsLibrary.findGid(handle, port.number(), gid, port.gidType(), port.gidIndex()),
        "find GID " + port.gid() + " on " + port.device());
  }

  @Override
  public DeviceAttributes attributes() {
    return attributes;
  }

  @Override
  protected String dialect() {
    return port.gidType() == VerbsPort.INFINIBAND ? "verbs InfiniBand" : "verbs RoCE";
  }

  @Override
  protected int handshakeBytes() {
    return VerbsChannel.HANDSHAKE_BYTES;
  }

  @Override
  protected Registration pin(long address, long length, MemoryRegion.Access access, String action)
      throws RdmaException {
    long[] result = new long[3];
    int atomics = port.atomics() ? 1 : 0;
    int mode = WorkRequestLayout.access(access);
    PosixPolling.check(
        VerbsLibrary.register(handle, address, length, mode, atomics, result), action);
    return new Registration(result[0], result[1], result[2]);
  }

  @Override
  protected void unpin(long region) {
    VerbsLibrary.deregister(region);
  }

  @Override
  protected ProviderChannel openChannel(EndpointQueues queues) throws RdmaException {
    return new VerbsChannel(this, port, cmListener, queues);
  }

  @Override
  protected void release() {
    if (cmListener != null) {
      cmListener.close();
    }
    if (handle != 0) {
      VerbsLibrary.closeDevice(handle);
    }
  }
}
