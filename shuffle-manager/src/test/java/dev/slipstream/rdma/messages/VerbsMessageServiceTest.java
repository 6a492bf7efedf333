package dev.slipstream.rdma.messages;

import dev.slipstream.rdma.RdmaDevice;
import java.io.IOException;
import org.junit.jupiter.api.Tag;

@Tag("verbs")
class VerbsMessageServiceTest extends MessageServiceTest {
  @Override
  RdmaDevice openDevice() throws IOException {
    return LoopbackEndpoints.overVerbs();
  }
}
