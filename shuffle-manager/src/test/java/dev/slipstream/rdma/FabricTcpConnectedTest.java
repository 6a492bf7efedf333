package dev.slipstream.rdma;

import dev.slipstream.rdma.fabric.FabricProvider;
import dev.slipstream.rdma.fabric.Libfabric;
import java.net.InetAddress;
import org.junit.jupiter.api.extension.ExtendWith;

@ExtendWith(Libfabric.class)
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
