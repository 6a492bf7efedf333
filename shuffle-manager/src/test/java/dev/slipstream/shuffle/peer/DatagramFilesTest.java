package dev.slipstream.shuffle.peer;

import dev.slipstream.rdma.ConnectionMode;
import dev.slipstream.rdma.RdmaDevice;
import dev.slipstream.rdma.messages.LoopbackEndpoints;
import java.io.IOException;

class DatagramFilesTest extends FileTransferClientTest {
  @Override
  RdmaDevice openDevice() throws IOException {
    return LoopbackEndpoints.overTcp(ConnectionMode.DATAGRAM);
  }
}
