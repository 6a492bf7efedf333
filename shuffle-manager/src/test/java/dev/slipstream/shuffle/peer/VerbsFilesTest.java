package dev.slipstream.shuffle.peer;

import dev.slipstream.rdma.Device;
import dev.slipstream.rdma.messages.Links;
import java.io.IOException;
import org.junit.jupiter.api.Tag;

@Tag("verbs")
class VerbsFilesTest extends RemoteFilesTest {
  @Override
  Device openDevice() throws IOException {
    return Links.overVerbs();
  }
}
