package dev.slipstream.rdma;

import dev.slipstream.rdma.fabric.FabricProvider;
import org.junit.jupiter.api.Tag;

@Tag("verbs")
class FabricVerbsConnectedTest extends ProviderContract {
  FabricVerbsConnectedTest() {
    super(
        new FabricProvider(),
        ConnectionMode.MANAGED,
        "libfabric verbs on rxe0",
        options -> options.fabricProvider("verbs"));
  }
}
