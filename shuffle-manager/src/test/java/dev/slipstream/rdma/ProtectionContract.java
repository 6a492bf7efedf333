package dev.slipstream.rdma;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import java.io.IOException;
import org.assertj.core.api.ThrowableAssert.ThrowingCallable;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** A peer gets what a region's access says, and no more. Each check first sees the key work. */
interface ProtectionContract extends ExtensionContract {
  private RdmaEndpoint provenReader(RdmaDevice owner, BufferPool.PooledBuffer readable)
      throws IOException {
    RdmaEndpoint near = devices().connectTo(owner).near();
    BufferPool.PooledBuffer landing = devices().landing((int) readable.length());
    DevicePair.run(near, DevicePair.readAll(readable.remote(), landing));
    assertThat(DevicePair.bytes(landing)).isEqualTo(DevicePair.bytes(readable));
    return near;
  }

  /** A timeout would prove nothing. */
  private static void assertRefused(RdmaEndpoint endpoint, ThrowingCallable call) {
    assertThatThrownBy(call).isInstanceOf(WrongStateException.class);
    assertThat(endpoint.state()).isEqualTo(RdmaEndpoint.State.ERROR);
  }

  private RdmaDevice owner(boolean allowsWrites) throws RdmaException {
    return allowsWrites ? devices().far : devices().readOnlyDevice();
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  default void aReadOnlyRegionCannotBeWritten(boolean deviceAllowsWrites) throws Exception {
    RdmaDevice owner = owner(deviceAllowsWrites);
    BufferPool.PooledBuffer region = devices().filled(owner, 64, MemoryRegion.Access.REMOTE_READ);
    byte[] before = DevicePair.bytes(region);
    RdmaEndpoint near = provenReader(owner, region);
    WorkRequest write =
        new WorkRequest().write(region.remote(), 0).local(devices().landing(64), 0, 64);
    assertRefused(near, () -> DevicePair.run(near, write));
    assertThat(DevicePair.bytes(region)).isEqualTo(before);
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  default void aReadOnlyRegionTakesNoAtomics(boolean deviceAllowsWrites) throws Exception {
    skipUnlessItHas(ProviderExtension.FETCH_AND_ADD);
    RdmaDevice owner = owner(deviceAllowsWrites);
    BufferPool.PooledBuffer region = devices().blank(owner, 8, MemoryRegion.Access.REMOTE_READ);
    WorkRequest word = DevicePair.readAll(region.remote(), devices().landing(8));
    RdmaEndpoint adder = provenReader(owner, region);
    assertRefused(
        adder,
        () ->
            adder.await(
                adder.extension(ProviderExtension.FETCH_AND_ADD).post(word, 1),
                DevicePair.PATIENCE));
    RdmaEndpoint swapper = provenReader(owner, region);
    assertRefused(
        swapper,
        () ->
            swapper.await(
                swapper.extension(ProviderExtension.COMPARE_AND_SWAP).post(word, 0, 1),
                DevicePair.PATIENCE));
    assertThat(DevicePair.bytes(region)).containsOnly(0);
  }

  @ParameterizedTest
  @ValueSource(ints = {-1, 1})
  default void notOneByteBesideARegionCanBeRead(int shift) throws Exception {
    BufferPool.PooledBuffer page =
        devices().filled(devices().far, 4096, MemoryRegion.Access.LOCAL_WRITE);
    RemoteRegion part =
        devices()
            .keep(
                devices().far.register(page.address() + 1000, 100, MemoryRegion.Access.REMOTE_READ))
            .remote();
    RdmaEndpoint near = devices().connect(DevicePair.SMALL).near();
    BufferPool.PooledBuffer landing = devices().landing(100);
    DevicePair.run(near, DevicePair.readAll(part, landing));
    RemoteRegion shifted = new RemoteRegion(part.address() + shift, part.key(), 100);
    assertRefused(near, () -> DevicePair.run(near, DevicePair.readAll(shifted, landing)));
    assertThat(DevicePair.bytes(landing)).isEqualTo(DevicePair.bytes(page, 1000, 100));
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  default void aLocalBufferCanBeNeitherReadNorWritten(boolean writes) throws Exception {
    BufferPool.PooledBuffer hidden =
        devices().filled(devices().far, 64, MemoryRegion.Access.LOCAL_WRITE);
    byte[] before = DevicePair.bytes(hidden);
    BufferPool.PooledBuffer ours = devices().landing(64);
    RdmaEndpoint near = provenReader(devices().far, devices().source(64));
    WorkRequest request =
        writes
            ? new WorkRequest().write(hidden.remote(), 0)
            : new WorkRequest().read(hidden.remote(), 0);
    assertRefused(near, () -> DevicePair.run(near, request.local(ours, 0, 64)));
    assertThat(DevicePair.bytes(ours)).containsOnly(0);
    assertThat(DevicePair.bytes(hidden)).isEqualTo(before);
  }

  @Test
  default void theKeyOfAClosedRegionOpensNothing() throws Exception {
    BufferPool.PooledBuffer region = devices().source(64);
    RdmaEndpoint near = provenReader(devices().far, region);
    region.whole().close();
    assertRefused(
        near,
        () -> DevicePair.run(near, DevicePair.readAll(region.remote(), devices().landing(64))));
  }

  @Test
  default void aReadOnlyDeviceMakesNoWritableRegion() throws Exception {
    RdmaDevice device = devices().readOnlyDevice();
    assertThatThrownBy(() -> devices().blank(device, 8, MemoryRegion.Access.REMOTE_WRITE))
        .isInstanceOf(NotSupportedException.class)
        .hasMessageContaining("no remote writes allowed");
  }

  @Test
  default void aTicketAdmitsOneCaller() throws Exception {
    assumeTrue(
        devices().near.attributes().connection() == ConnectionMode.MANAGED,
        "only a listener has tickets");
    RdmaEndpoint first = devices().endpoint(devices().near, DevicePair.SMALL);
    RdmaEndpoint second = devices().endpoint(devices().near, DevicePair.SMALL);
    byte[] answer = devices().endpoint(devices().far, DevicePair.SMALL).accept(first.offer());
    first.connect(answer, DevicePair.PATIENCE);
    second.offer();
    assertRefused(second, () -> second.connect(answer, DevicePair.PATIENCE));
    DevicePair.run(first, DevicePair.readAll(devices().source(8).remote(), devices().landing(8)));
  }

  @Test
  default void keysThatWeChooseUseAllTheirBits() throws Exception {
    DeviceAttributes.MemoryModel memory = devices().far.attributes().memory();
    assumeTrue(memory.randomKeys(), "the provider chooses the keys");
    long ones = 0;
    long zeros = 0;
    for (int index = 0; index < 64; index++) {
      long key = devices().source(8).remote().key();
      ones |= key;
      zeros |= ~key;
    }
    assertThat(Long.bitCount(ones & zeros)).isEqualTo(memory.keyBits());
  }
}
