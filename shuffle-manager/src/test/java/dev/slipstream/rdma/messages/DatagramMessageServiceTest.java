package dev.slipstream.rdma.messages;

import dev.slipstream.rdma.ConnectionMode;
import dev.slipstream.rdma.RdmaDevice;
import java.io.IOException;

class DatagramMessageServiceTest extends MessageServiceTest {
  @Override
  RdmaDevice openDevice() throws IOException {
    return LoopbackEndpoints.overTcp(ConnectionMode.DATAGRAM);
  }
}
