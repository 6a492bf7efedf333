package dev.slipstream.shuffle.peer;

import dev.slipstream.rdma.RdmaDevice;
import dev.slipstream.rdma.messages.LoopbackEndpoints;
import java.io.IOException;
import org.junit.jupiter.api.Tag;

@Tag("verbs")
class VerbsFilesTest extends FileTransferClientTest {
  @Override
  RdmaDevice openDevice() throws IOException {
    return LoopbackEndpoints.overVerbs();
  }
}
