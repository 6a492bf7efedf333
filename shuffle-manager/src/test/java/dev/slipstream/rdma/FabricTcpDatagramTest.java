package dev.slipstream.rdma;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.slipstream.natives.Errno;
import dev.slipstream.rdma.engine.EndpointQueues;
import dev.slipstream.rdma.engine.NativeDevice;
import dev.slipstream.rdma.fabric.FabricProvider;
import dev.slipstream.rdma.fabric.Libfabric;
import java.io.FileInputStream;
import java.io.FileNotFoundException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.api.io.TempDir;

@ExtendWith(Libfabric.class)
class FabricTcpDatagramTest extends ProviderContract {
  FabricTcpDatagramTest() {
    super(
        new FabricProvider(),
        ConnectionMode.DATAGRAM,
        // Through RxM before 1.18.
        "libfabric tcp",
        FabricTcpConnectedTest::loopback);
  }

  /** Returns the other end of a connection whose read into this buffer has timed out. */
  private RdmaEndpoint readFromSilentPeer(BufferPool.PooledBuffer landing) throws Exception {
    RdmaDevice slow = devices().readOnlyDevice();
    DevicePair.Pair pair = devices().connectToPolled(slow);
    RdmaEndpoint near = pair.near();
    RdmaEndpoint far = pair.far();
    WorkRequest read =
        DevicePair.readAll(
            devices().filled(slow, 8, MemoryRegion.Access.REMOTE_READ).remote(), landing);
    DevicePair.Log log = new DevicePair.Log(near);
    near.post(read);
    WaitingContract.eventually(() -> far.poll() == 0 && !log.completions.isEmpty());

    assertThatThrownBy(() -> near.await(near.post(read), Duration.ofMillis(50)))
        .isInstanceOf(TimedOutException.class);
    landing.close();
    return far;
  }

  @Test
  void aSilentPeerKeepsItsBufferAndCutsOffNoOther() throws Exception {
    RdmaEndpoint bystander = devices().connect(DevicePair.SMALL).near();
    BufferPool pool =
        devices().keep(new BufferPool(devices().near, 3, 8, MemoryRegion.Access.LOCAL_WRITE));

    RdmaEndpoint silent = readFromSilentPeer(pool.tryLease());

    DevicePair.run(
        bystander,
        DevicePair.readAll(devices().source(8).remote(), devices().keep(pool.tryLease())));
    devices().keep(pool.tryLease());
    assertThat(pool.tryLease()).isNull();
    WaitingContract.eventually(() -> silent.poll() == 0 && isLeased(pool));
    assertThat(bystander.isOpen()).isTrue();
  }

  private boolean isLeased(BufferPool pool) throws RdmaException {
    return Optional.ofNullable(pool.tryLease()).map(devices()::keep).isPresent();
  }

  @Test
  void aPoolThatSilentPeersHaveDrainedIsTakenBack() throws Exception {
    RdmaEndpoint bystander = devices().connect(DevicePair.SMALL).near();
    BufferPool pool =
        devices().keep(new BufferPool(devices().near, 1, 8, MemoryRegion.Access.LOCAL_WRITE));
    readFromSilentPeer(pool.tryLease());

    assertThat(isLeased(pool)).isTrue();
    assertThatThrownBy(bystander::poll).hasMessageContaining("silent peers");
  }

  @Test
  void endpointsPastTheProvidersReceivesGetAGroupAndALockOfTheirOwn() throws Exception {
    RdmaDevice device = devices().readOnlyDevice();
    EndpointOptions greedy = EndpointOptions.depths(1, device.attributes().limits().depth());
    for (int count = 0; count < 2; count++) {
      RdmaEndpoint near = devices().endpoint(device, greedy);
      devices().connect(near, devices().endpoint(devices().far, DevicePair.SMALL));
      var landing = devices().blank(device, 8, MemoryRegion.Access.LOCAL_WRITE);
      DevicePair.run(near, DevicePair.readAll(devices().source(8).remote(), landing));
    }

    assertThat(((NativeDevice) device).endpoints().stream().map(EndpointQueues::lock).distinct())
        .hasSize(2);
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
