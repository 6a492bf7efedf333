package dev.slipstream.shuffle.transport;

import dev.slipstream.rdma.Device;
import dev.slipstream.rdma.verbs.VerbsDevice;
import java.io.IOException;
import org.junit.jupiter.api.Tag;

@Tag("verbs")
class VerbsTransportTest extends RdmaTransportTest {
  @Override
  Device openDevice() throws IOException {
    return VerbsDevice.open(new byte[4], true);
  }
}
