package dev.slipstream.rdma;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.slipstream.rdma.verbs.VerbsProvider;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

@Tag("verbs")
class VerbsManualTest extends ProviderContract {
  VerbsManualTest() {
    super(new VerbsProvider(), ConnectionMode.MANUAL, "rxe0 port 1", options -> options);
  }

  @Test
  void isTheDefaultOnAHostWithoutLibrdmacm(@TempDir Path folder) throws Exception {
    Files.createFile(folder.resolve("librdmacm.so.1"));
    ProcessBuilder java = Subprocess.java(folder, ConnectByDefault.class.getName());
    java.environment().put("LD_LIBRARY_PATH", folder.toString());
    assertThat(Subprocess.run(folder, java))
        .contains("MANUAL", "without rdma_cm", "librdmacm.so.1");
  }

  static final class ConnectByDefault {
    public static void main(String[] arguments) throws IOException {
      try (DevicePair devices = new DevicePair(new VerbsProvider(), DeviceOptions::builder)) {
        DevicePair.run(
            devices.connect(DevicePair.SMALL).near(),
            DevicePair.readAll(devices.source(8).remote(), devices.landing(8)));
        System.out.println(devices.near.attributes().connection() + " " + devices.near);
      }
    }
  }

  @Test
  void namesARefusalAndMemoryThatCannotBePinned() throws Exception {
    RdmaEndpoint near = devices().connect(DevicePair.SMALL).near();
    DevicePair.Log log = new DevicePair.Log(near);
    near.post(
        DevicePair.readAll(
            devices().blank(devices().far, 8, MemoryRegion.Access.LOCAL_WRITE).remote(),
            devices().landing(8)));
    assertThat(log.next().status()).isEqualTo(Completion.Status.REFUSED);
    assertThat(log.failure()).hasMessageContaining("remote access error");
    assertThatThrownBy(() -> devices().near.register(4096, 4096, MemoryRegion.Access.REMOTE_READ))
        .hasMessageContaining("cannot register 4 KiB");
  }
}
