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
    assertThat(devices().keep(devices().provider.open(options.build())).attributes().connection())
        .isEqualTo(ConnectionMode.MANAGED);
    RdmaDevice manual =
        devices().keep(devices().provider.open(options.connection(ConnectionMode.MANUAL).build()));
    BufferPool.PooledBuffer source = devices().filled(manual, 8, MemoryRegion.Access.REMOTE_READ);
    for (boolean calls : new boolean[] {true, false}) {
      RdmaEndpoint near = devices().endpoint(devices().near, DevicePair.SMALL);
      RdmaEndpoint far = devices().endpoint(manual, DevicePair.SMALL);
      devices().connect(calls ? near : far, calls ? far : near);
      BufferPool.PooledBuffer landing = devices().landing(8);
      DevicePair.run(near, DevicePair.readAll(source.remote(), landing));
      assertThat(DevicePair.bytes(landing)).isEqualTo(DevicePair.bytes(source));
    }
  }

  @Test
  void aGidWithNoIpAddressConnectsByHandAndSaysWhy() throws Exception {
    DeviceOptions.Builder linkLocal = DeviceOptions.builder().allowSoftware(true).gidIndex(0);
    DeviceAttributes attributes =
        devices().keep(devices().provider.open(linkLocal.build())).attributes();
    assertThat(attributes.connection()).isEqualTo(ConnectionMode.MANUAL);
    assertThat(attributes.description()).contains("GID 0", "has no IP address");
    assertThatThrownBy(
            () -> devices().provider.open(linkLocal.connection(ConnectionMode.MANAGED).build()))
        .hasMessageContaining("has no IP address");
  }
}
