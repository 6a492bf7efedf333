package dev.slipstream.rdma;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Objects;
import java.util.function.UnaryOperator;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestInstance;
import org.junit.jupiter.api.Timeout;

/** What every provider promises on every kind of connection. A subclass names one of each. */
@TestInstance(TestInstance.Lifecycle.PER_CLASS)
@Timeout(value = 120, threadMode = Timeout.ThreadMode.SEPARATE_THREAD)
abstract class ProviderContract
    implements TransferContract,
        WaitingContract,
        StateContract,
        FailureContract,
        ExtensionContract,
        ProtectionContract {
  private final RdmaProvider provider;
  private final ConnectionMode connection;
  private final String expectedDescription;
  private final UnaryOperator<DeviceOptions.Builder> choice;
  private @Nullable DevicePair devices;

  ProviderContract(
      RdmaProvider provider,
      ConnectionMode connection,
      String expectedDescription,
      UnaryOperator<DeviceOptions.Builder> choice) {
    this.provider = provider;
    this.connection = connection;
    this.expectedDescription = expectedDescription;
    this.choice = choice;
  }

  @BeforeAll
  void openDevices() throws RdmaException {
    devices =
        new DevicePair(
            provider, () -> choice.apply(DeviceOptions.builder().connection(connection)));
  }

  @Override
  public DevicePair devices() {
    return Objects.requireNonNull(devices);
  }

  @AfterEach
  void tidy() throws Exception {
    devices().tidy();
  }

  @AfterAll
  void closeDevices() {
    if (devices != null) {
      devices.close();
    }
  }

  @Test
  void opensWhatWasAskedForAndWhatItListsFirst() throws RdmaException {
    DeviceAttributes attributes = devices().near.attributes();
    assertThat(attributes.provider()).isEqualTo(provider.name());
    assertThat(attributes.connection()).isEqualTo(connection);
    assertThat(attributes.description()).startsWith(expectedDescription);
    DeviceAttributes listed =
        provider.list(devices().options().allowRemoteWrites(true).build()).get(0);
    assertThat(attributes)
        .usingRecursiveComparison()
        .ignoringFields("description")
        .isEqualTo(listed);
    // An open verbs port adds its marks.
    assertThat(attributes.description()).startsWith(listed.description());
  }

  @Test
  void saysWhyNoPortWillDo() {
    assertThatThrownBy(() -> provider.open(devices().options().allowSoftware(false).build()))
        .isInstanceOf(NotSupportedException.class)
        .hasMessageContaining("is a software device");
    assertThatThrownBy(() -> provider.open(devices().options().device("absent0").build()))
        .hasMessageContainingAll("no active port matches absent0", expectedDescription);
  }

  @Test
  void aClosedDeviceLeavesNoDescriptorBehind() throws Exception {
    useAndClose();
    long before = descriptors();
    for (int round = 0; round < 3; round++) {
      useAndClose();
    }
    // The device's thread closes its own two a moment later.
    WaitingContract.eventually(() -> descriptors() <= before);
  }

  private void useAndClose() throws Exception {
    RdmaDevice device = devices().readOnlyDevice();
    RemoteRegion source = devices().filled(device, 8, MemoryRegion.Access.REMOTE_READ).remote();
    RdmaEndpoint reader =
        devices()
            .connect(
                devices().endpoint(device, DevicePair.SMALL),
                devices().endpoint(device, DevicePair.SMALL))
            .near();
    DevicePair.run(
        reader,
        DevicePair.readAll(source, devices().blank(device, 8, MemoryRegion.Access.LOCAL_WRITE)));
    device.close();
    devices().tidy();
  }

  private static long descriptors() throws IOException {
    try (Stream<Path> all = Files.list(Path.of("/proc/self/fd"))) {
      return all.count();
    }
  }
}
