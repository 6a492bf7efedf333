package dev.slipstream.rdma;

import static org.assertj.core.api.Assertions.assertThat;

import dev.slipstream.natives.Errno;
import dev.slipstream.rdma.fabric.FabricProvider;
import dev.slipstream.rdma.fabric.Libfabric;
import java.io.FileInputStream;
import java.io.FileNotFoundException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.api.io.TempDir;

@ExtendWith(Libfabric.class)
class FabricTcpDatagramTest extends ProviderContract {
  FabricTcpDatagramTest() {
    super(
        new FabricProvider(),
        ConnectionMode.DATAGRAM,
        "libfabric tcp;ofi_rxm on lo",
        FabricTcpConnectedTest::loopback);
  }

  @Test
  void aConnectionThatCannotEvenBeginIsAnExceptionAndNoCrash(@TempDir Path folder)
      throws Exception {
    ProcessBuilder java =
        Subprocess.java(
            folder,
            "-XX:ErrorFile=" + folder.resolve("crash"),
            ReadWithNoDescriptorLeft.class.getName());
    java.command().addAll(0, List.of("bash", "-c", "ulimit -n 1000 -c 0 && exec \"$@\"", "-"));
    assertThat(Subprocess.run(folder, java)).contains("cannot post");
  }

  /** RxM connects at the first request, and here finds no descriptor for its socket. */
  static final class ReadWithNoDescriptorLeft {
    public static void main(String[] arguments) throws Exception {
      try (DevicePair devices =
          new DevicePair(
              new FabricProvider(),
              () ->
                  FabricTcpConnectedTest.loopback(
                      DeviceOptions.builder().connection(ConnectionMode.DATAGRAM)))) {
        WorkRequest read = DevicePair.readAll(devices.source(8).remote(), devices.landing(8));
        RdmaEndpoint near = devices.connect(DevicePair.SMALL).near();
        // Loading a class takes a descriptor too.
        Errno.describe(Errno.ENOMEM);
        List<FileInputStream> hoard = new ArrayList<>();
        try {
          for (; ; ) {
            hoard.add(new FileInputStream("/dev/null"));
          }
        } catch (FileNotFoundException full) {
          near.post(read);
        } finally {
          for (FileInputStream file : hoard) {
            file.close();
          }
        }
      } catch (WrongStateException e) {
        System.out.println(e.getMessage());
      }
    }
  }
}
