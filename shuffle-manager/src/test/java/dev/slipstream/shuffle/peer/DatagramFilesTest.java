package dev.slipstream.shuffle.peer;

import dev.slipstream.rdma.Connection;
import dev.slipstream.rdma.Device;
import dev.slipstream.rdma.messages.Links;
import java.io.IOException;

class DatagramFilesTest extends RemoteFilesTest {
  @Override
  Device openDevice() throws IOException {
    return Links.overTcp(Connection.DATAGRAM);
  }
}
