package dev.slipstream.rdma;

import dev.slipstream.rdma.fabric.Libfabric;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.api.io.TempDir;

@ExtendWith(Libfabric.class)
class SanitizedTcpTest {
  @Test
  void theContractRunsClean(@TempDir Path folder) throws Exception {
    Sanitizer.assertClean(
        folder, "fabric_transfer.c", FabricTcpConnectedTest.class, FabricTcpDatagramTest.class);
  }
}
