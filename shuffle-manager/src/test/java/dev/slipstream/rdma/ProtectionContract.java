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
  private RdmaEndpoint provenReader(RdmaDevice owner, RegisteredBufferPool.PooledBuffer readable)
      throws IOException {
    RdmaEndpoint near = rig().connectTo(owner).near();
    RegisteredBufferPool.PooledBuffer landing = rig().landing((int) readable.length());
    Rig.run(near, Rig.readAll(readable.remote(), landing));
    assertThat(Rig.bytes(landing)).isEqualTo(Rig.bytes(readable));
    return near;
  }

  /** A timeout would prove nothing. */
  private static void assertRefused(RdmaEndpoint endpoint, ThrowingCallable call) {
    assertThatThrownBy(call).isInstanceOf(WrongStateException.class);
    assertThat(endpoint.state()).isEqualTo(RdmaEndpoint.State.ERROR);
  }

  private RdmaDevice owner(boolean allowsWrites) throws RdmaException {
    return allowsWrites ? rig().far : rig().readOnlyDevice();
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  default void aReadOnlyRegionCannotBeWritten(boolean deviceAllowsWrites) throws Exception {
    RdmaDevice owner = owner(deviceAllowsWrites);
    RegisteredBufferPool.PooledBuffer region =
        rig().filled(owner, 64, MemoryRegion.Access.REMOTE_READ);
    byte[] before = Rig.bytes(region);
    RdmaEndpoint near = provenReader(owner, region);
    WorkRequest write = new WorkRequest().write(region.remote(), 0).local(rig().landing(64), 0, 64);
    assertRefused(near, () -> Rig.run(near, write));
    assertThat(Rig.bytes(region)).isEqualTo(before);
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  default void aReadOnlyRegionTakesNoAtomics(boolean deviceAllowsWrites) throws Exception {
    skipUnlessItHas(ProviderExtension.FETCH_AND_ADD);
    RdmaDevice owner = owner(deviceAllowsWrites);
    RegisteredBufferPool.PooledBuffer region =
        rig().blank(owner, 8, MemoryRegion.Access.REMOTE_READ);
    WorkRequest word = Rig.readAll(region.remote(), rig().landing(8));
    RdmaEndpoint adder = provenReader(owner, region);
    assertRefused(
        adder,
        () ->
            adder.await(
                adder.extension(ProviderExtension.FETCH_AND_ADD).post(word, 1), Rig.PATIENCE));
    RdmaEndpoint swapper = provenReader(owner, region);
    assertRefused(
        swapper,
        () ->
            swapper.await(
                swapper.extension(ProviderExtension.COMPARE_AND_SWAP).post(word, 0, 1),
                Rig.PATIENCE));
    assertThat(Rig.bytes(region)).containsOnly(0);
  }

  @ParameterizedTest
  @ValueSource(ints = {-1, 1})
  default void notOneByteBesideARegionCanBeRead(int shift) throws Exception {
    RegisteredBufferPool.PooledBuffer page =
        rig().filled(rig().far, 4096, MemoryRegion.Access.LOCAL_WRITE);
    RemoteRegion part =
        rig()
            .keep(rig().far.register(page.address() + 1000, 100, MemoryRegion.Access.REMOTE_READ))
            .remote();
    RdmaEndpoint near = rig().connect(Rig.SMALL).near();
    RegisteredBufferPool.PooledBuffer landing = rig().landing(100);
    Rig.run(near, Rig.readAll(part, landing));
    RemoteRegion shifted = new RemoteRegion(part.address() + shift, part.key(), 100);
    assertRefused(near, () -> Rig.run(near, Rig.readAll(shifted, landing)));
    assertThat(Rig.bytes(landing)).isEqualTo(Rig.bytes(page, 1000, 100));
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  default void aLocalBufferCanBeNeitherReadNorWritten(boolean writes) throws Exception {
    RegisteredBufferPool.PooledBuffer hidden =
        rig().filled(rig().far, 64, MemoryRegion.Access.LOCAL_WRITE);
    byte[] before = Rig.bytes(hidden);
    RegisteredBufferPool.PooledBuffer ours = rig().landing(64);
    RdmaEndpoint near = provenReader(rig().far, rig().source(64));
    WorkRequest request =
        writes
            ? new WorkRequest().write(hidden.remote(), 0)
            : new WorkRequest().read(hidden.remote(), 0);
    assertRefused(near, () -> Rig.run(near, request.local(ours, 0, 64)));
    assertThat(Rig.bytes(ours)).containsOnly(0);
    assertThat(Rig.bytes(hidden)).isEqualTo(before);
  }

  @Test
  default void theKeyOfAClosedRegionOpensNothing() throws Exception {
    RegisteredBufferPool.PooledBuffer region = rig().source(64);
    RdmaEndpoint near = provenReader(rig().far, region);
    region.whole().close();
    assertRefused(near, () -> Rig.run(near, Rig.readAll(region.remote(), rig().landing(64))));
  }

  @Test
  default void aReadOnlyDeviceMakesNoWritableRegion() throws Exception {
    RdmaDevice device = rig().readOnlyDevice();
    assertThatThrownBy(() -> rig().blank(device, 8, MemoryRegion.Access.REMOTE_WRITE))
        .isInstanceOf(NotSupportedException.class)
        .hasMessageContaining("no remote writes allowed");
  }

  @Test
  default void aTicketAdmitsOneCaller() throws Exception {
    assumeTrue(
        rig().near.attributes().connection() == ConnectionMode.MANAGED,
        "only a listener has tickets");
    RdmaEndpoint first = rig().endpoint(rig().near, Rig.SMALL);
    RdmaEndpoint second = rig().endpoint(rig().near, Rig.SMALL);
    byte[] answer = rig().endpoint(rig().far, Rig.SMALL).accept(first.offer());
    first.connect(answer, Rig.PATIENCE);
    second.offer();
    assertRefused(second, () -> second.connect(answer, Rig.PATIENCE));
    Rig.run(first, Rig.readAll(rig().source(8).remote(), rig().landing(8)));
  }

  @Test
  default void keysThatWeChooseUseAllTheirBits() throws Exception {
    DeviceAttributes.MemoryModel memory = rig().far.attributes().memory();
    assumeTrue(memory.randomKeys(), "the provider chooses the keys");
    long ones = 0;
    long zeros = 0;
    for (int index = 0; index < 64; index++) {
      long key = rig().source(8).remote().key();
      ones |= key;
      zeros |= ~key;
    }
    assertThat(Long.bitCount(ones & zeros)).isEqualTo(memory.keyBits());
  }
}
