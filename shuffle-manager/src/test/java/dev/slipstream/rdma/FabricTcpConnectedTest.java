package dev.slipstream.rdma;

import dev.slipstream.rdma.fabric.FabricProvider;
import java.net.InetAddress;

class FabricTcpConnectedTest extends ProviderContract {
  FabricTcpConnectedTest() {
    super(
        new FabricProvider(),
        ConnectionMode.MANAGED,
        "libfabric tcp on lo",
        FabricTcpConnectedTest::loopback);
  }

  static DeviceOptions.Builder loopback(DeviceOptions.Builder options) {
    return options
        .fabricProvider(" TCP ")
        .device("lo")
        .hostAddress(InetAddress.getLoopbackAddress());
  }
}
