package dev.slipstream.shuffle;

import dev.slipstream.common.conf.RdmaSettings;
import dev.slipstream.common.conf.Settings;
import dev.slipstream.rdma.BufferPool;
import dev.slipstream.rdma.ConnectionMode;
import dev.slipstream.rdma.DeviceAttributes;
import dev.slipstream.rdma.DeviceOptions;
import dev.slipstream.rdma.EndpointOptions;
import dev.slipstream.rdma.MemoryRegion;
import dev.slipstream.rdma.RdmaDevice;
import dev.slipstream.rdma.RdmaEndpoint;
import dev.slipstream.rdma.RdmaProvider;
import dev.slipstream.rdma.WorkRequest;
import dev.slipstream.rdma.verbs.VerbsProvider;
import java.io.IOException;
import java.net.InetAddress;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import org.apache.commons.codec.digest.DigestUtils;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Finds the device that an executor will use: the best of a provider's that protects what the user
 * asked, and on which a read works.
 *
 * @param secret Spark's, if {@code spark.authenticate} is set
 */
record RdmaDeviceSelector(Settings settings, String hostname, @Nullable String secret) {
  private static final Logger LOG = LoggerFactory.getLogger(RdmaDeviceSelector.class);

  RdmaDevice open(RdmaProvider provider) throws IOException {
    List<String> reasons = new ArrayList<>();
    List<DeviceAttributes> listed = provider.list(options(provider).build());
    for (String name : listed.stream().map(DeviceAttributes::device).distinct().toList()) {
      try {
        RdmaDevice device = vetted(provider.open(options(provider).device(name).build()));
        reasons.forEach(reason -> LOG.warn("Passing over an RDMA device: {}", reason));
        return device;
      } catch (IOException e) {
        reasons.add(String.valueOf(e.getMessage()));
      }
    }
    throw new IOException(String.join("; ", reasons));
  }

  private DeviceOptions.Builder options(RdmaProvider provider) throws IOException {
    RdmaSettings rdma = settings.rdma();
    DeviceOptions.Builder options =
        DeviceOptions.builder()
            .hostAddress(InetAddress.getAllByName(hostname)[0])
            .allowSoftware(rdma.allowSoftwareDevices() || settings.transport().isDemand());
    rdma.device().ifPresent(options::device);
    rdma.port().ifPresent(options::port);
    rdma.gidIndex().ifPresent(options::gidIndex);
    rdma.fabricProvider().ifPresent(options::fabricProvider);
    if (rdma.connection() != RdmaSettings.ConnectionChoice.AUTO) {
      options.connection(ConnectionMode.valueOf(rdma.connection().name()));
    } else if (provider instanceof VerbsProvider) {
      // Spark's channel is there to swap addresses on, and then no connection depends on rdma_cm.
      options.connection(ConnectionMode.MANUAL);
    }
    if (secret != null) {
      // A provider may send its key in the clear, so it must not lead back to the secret.
      options.authKey(DigestUtils.sha256("slipstream rdma " + secret));
    }
    return options;
  }

  /** Closes a device that will not do. */
  private RdmaDevice vetted(RdmaDevice device) throws IOException {
    try {
      if (secret != null && !device.attributes().authenticatesPeers()) {
        throw new IOException(
            "spark.authenticate is set, and "
                + device.attributes().description()
                + " has neither connections, nor random 64-bit keys, nor an auth_key");
      }
      readOwnMemory(device);
      return device;
    } catch (IOException | RuntimeException e) {
      device.close();
      throw e;
    }
  }

  private void readOwnMemory(RdmaDevice device) throws IOException {
    Duration timeout = settings.peerTimeout();
    long pattern = System.nanoTime() | 1;
    try (BufferPool sources =
            new BufferPool(device, 1, Long.BYTES, MemoryRegion.Access.REMOTE_READ);
        BufferPool targets =
            new BufferPool(device, 1, Long.BYTES, MemoryRegion.Access.LOCAL_WRITE);
        BufferPool.PooledBuffer source = Objects.requireNonNull(sources.tryLease());
        BufferPool.PooledBuffer target = Objects.requireNonNull(targets.tryLease());
        RdmaEndpoint owner = device.createEndpoint(EndpointOptions.depths(1, 0));
        RdmaEndpoint reader = device.createEndpoint(EndpointOptions.depths(1, 0))) {
      source.bytes().putLong(0, pattern);
      reader.connect(owner.accept(reader.offer()), timeout);
      reader.await(
          reader.post(new WorkRequest().read(source.remote(), 0).local(target, 0, Long.BYTES)),
          timeout);
      if (target.bytes().getLong(0) != pattern) {
        throw new IOException(
            "a read on " + device.attributes().description() + " gave other bytes");
      }
    }
  }

  @Override
  public String toString() {
    return "the RDMA devices of " + hostname;
  }
}
