package dev.slipstream.rdma;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.slipstream.rdma.verbs.VerbsProvider;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

@Tag("verbs")
class VerbsManagedTest extends ProviderContract {
  VerbsManagedTest() {
    super(new VerbsProvider(), ConnectionMode.MANAGED, "rxe0 port 1", options -> options);
  }

  @Test
  void usesRdmaCmByItselfAndStillMeetsAPeerWithout() throws Exception {
    DeviceOptions.Builder options = DeviceOptions.builder().allowSoftware(true);
    assertThat(rig().keep(rig().provider.open(options.build())).attributes().connection())
        .isEqualTo(ConnectionMode.MANAGED);
    RdmaDevice manual =
        rig().keep(rig().provider.open(options.connection(ConnectionMode.MANUAL).build()));
    RegisteredBufferPool.PooledBuffer source =
        rig().filled(manual, 8, MemoryRegion.Access.REMOTE_READ);
    for (boolean calls : new boolean[] {true, false}) {
      RdmaEndpoint near = rig().endpoint(rig().near, Rig.SMALL);
      RdmaEndpoint far = rig().endpoint(manual, Rig.SMALL);
      rig().connect(calls ? near : far, calls ? far : near);
      RegisteredBufferPool.PooledBuffer landing = rig().landing(8);
      Rig.run(near, Rig.readAll(source.remote(), landing));
      assertThat(Rig.bytes(landing)).isEqualTo(Rig.bytes(source));
    }
  }

  @Test
  void aGidWithNoIpAddressConnectsByHandAndSaysWhy() throws Exception {
    DeviceOptions.Builder linkLocal = DeviceOptions.builder().allowSoftware(true).gidIndex(0);
    DeviceAttributes attributes = rig().keep(rig().provider.open(linkLocal.build())).attributes();
    assertThat(attributes.connection()).isEqualTo(ConnectionMode.MANUAL);
    assertThat(attributes.description()).contains("GID 0", "has no IP address");
    assertThatThrownBy(
            () -> rig().provider.open(linkLocal.connection(ConnectionMode.MANAGED).build()))
        .hasMessageContaining("has no IP address");
  }
}
