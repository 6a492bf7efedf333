package dev.slipstream.rdma;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.util.Arrays;
import java.util.List;
import java.util.Map;
import org.assertj.core.api.ThrowableAssert.ThrowingCallable;
import org.junit.jupiter.api.Test;

/** States, depths and limits, and calls that do not fit them. */
interface StateContract extends Contract {
  static void assertWrongState(RdmaEndpoint.State state, String cause, ThrowingCallable call) {
    assertThatThrownBy(call)
        .hasMessageContaining(cause)
        .isInstanceOfSatisfying(
            WrongStateException.class, e -> assertThat(e.state()).isEqualTo(state));
  }

  @Test
  default void eachStateRefusesTheCallsOfTheOthers() throws Exception {
    RdmaEndpoint near = devices().endpoint(devices().near, DevicePair.SMALL);
    RdmaEndpoint far = devices().endpoint(devices().far, DevicePair.SMALL);
    WorkRequest send = new WorkRequest().send();
    assertWrongState(RdmaEndpoint.State.INITIAL, "must be CONNECTED", () -> near.post(send));
    assertWrongState(
        RdmaEndpoint.State.INITIAL,
        "must be READY",
        () -> near.connect(new byte[0], DevicePair.PATIENCE));

    byte[] offer = near.offer();
    assertWrongState(RdmaEndpoint.State.READY, "cannot post", () -> near.post(send));
    assertWrongState(RdmaEndpoint.State.READY, "cannot accept", () -> near.accept(offer));

    byte[] answer = far.accept(offer);
    near.connect(answer, DevicePair.PATIENCE);
    assertWrongState(RdmaEndpoint.State.CONNECTED, "cannot make an offer", near::offer);
    assertWrongState(
        RdmaEndpoint.State.CONNECTED,
        "cannot connect",
        () -> near.connect(answer, DevicePair.PATIENCE));

    near.close();
    near.close();
    assertWrongState(RdmaEndpoint.State.CLOSED, "closed", () -> near.post(send));
    assertWrongState(
        RdmaEndpoint.State.CLOSED, "closed", () -> near.post(new WorkRequest().receive()));
    assertWrongState(RdmaEndpoint.State.CLOSED, "closed", near::poll);
  }

  @Test
  default void aFullQueueRefusesAndCarriesOn() throws Exception {
    RdmaEndpoint near =
        devices()
            .endpoint(
                devices().near,
                EndpointOptions.depths(2, 1).withWaiting(EndpointOptions.Waiting.POLLING));
    devices().connect(near, devices().endpoint(devices().far, DevicePair.SMALL));
    DevicePair.Log log = new DevicePair.Log(near);
    WorkRequest read = DevicePair.readAll(devices().source(8).remote(), devices().landing(8));
    near.post(new WorkRequest().receive());
    assertThatThrownBy(() -> near.post(new WorkRequest().receive()))
        .isInstanceOf(QueueFullException.class)
        .hasMessage("the receive queue is full at its depth of 1");
    near.post(read.tag(1));
    long ticket = near.post(read.tag(2));
    assertThatThrownBy(() -> near.post(read.tag(3)))
        .isInstanceOf(QueueFullException.class)
        .hasMessage("the send queue is full at its depth of 2");
    near.await(ticket, DevicePair.PATIENCE);
    DevicePair.run(near, read.tag(4));
    assertThat(log.completions).extracting(DevicePair.Heard::tag).containsExactly(1L, 2L, 4L);
  }

  @Test
  default void aQueueMayBeDeeperThanTheProviders() throws Exception {
    int depth = Math.min(600, devices().near.attributes().limits().depth());
    RdmaEndpoint near = devices().connect(EndpointOptions.depths(depth, 0)).near();
    BufferPool.PooledBuffer source = devices().source(depth);
    BufferPool.PooledBuffer landing = devices().landing(depth);
    long ticket = 0;
    for (int index = 0; index < depth; index++) {
      ticket = near.post(new WorkRequest().read(source.remote(), index).local(landing, index, 1));
    }
    near.await(ticket, DevicePair.PATIENCE);
    assertThat(DevicePair.bytes(landing)).isEqualTo(DevicePair.bytes(source));
  }

  @Test
  default void optionsPastTheLimitsAreNotSupported() {
    DeviceAttributes.DeviceLimits limits = devices().near.attributes().limits();
    for (EndpointOptions options :
        List.of(
            EndpointOptions.depths(limits.depth() + 1, 0),
            EndpointOptions.depths(1, limits.depth() + 1),
            DevicePair.SMALL.withPieces(limits.pieces() + 1),
            DevicePair.SMALL.withInlineBytes(limits.inlineBytes() + 1))) {
      assertThatThrownBy(() -> devices().near.createEndpoint(options))
          .isInstanceOf(NotSupportedException.class)
          .hasMessageContaining("at most");
    }
  }

  @Test
  default void aMistakenRequestIsRefusedAndHarmsNothing() throws Exception {
    RdmaEndpoint near = devices().connect(DevicePair.SMALL).near();
    BufferPool.PooledBuffer source = devices().source(8);
    BufferPool.PooledBuffer landing = devices().landing(8);
    MemoryRegion readOnly = devices().filled(devices().near, 8, MemoryRegion.Access.REMOTE_READ);
    MemoryRegion closed = devices().landing(8);
    closed.whole().close();
    Map<String, WorkRequest> mistakes =
        Map.of(
            "not registered", new WorkRequest().send().local(source, 0, 8),
            "nothing can land", DevicePair.readAll(source.remote(), readOnly),
            "region is closed", DevicePair.readAll(source.remote(), closed),
            "out of bounds", new WorkRequest().read(source.remote(), 1).local(landing, 0, 8),
            "made for 1 pieces", new WorkRequest().send().local(landing, 0, 1).local(landing, 1, 1),
            "or 0 inline bytes", new WorkRequest().send().inline(new byte[1], 1));
    mistakes.forEach(
        (cause, request) ->
            assertThatThrownBy(() -> near.post(request)).hasMessageContaining(cause));
    DevicePair.run(near, DevicePair.readAll(source.remote(), landing));
    assertThat(DevicePair.bytes(landing)).isEqualTo(DevicePair.bytes(source));
  }

  @Test
  default void aMistakenHandshakeFailsTheEndpointAndSaysWhy() throws Exception {
    RdmaEndpoint near = devices().endpoint(devices().near, DevicePair.SMALL);
    RdmaEndpoint far = devices().endpoint(devices().far, DevicePair.SMALL);
    byte[] offer = near.offer();
    assertThatThrownBy(() -> far.accept(Arrays.copyOf(offer, offer.length - 1)))
        .hasMessageContaining("bytes, not " + offer.length);
    assertThatThrownBy(() -> near.connect(offer, DevicePair.PATIENCE))
        .hasMessageContainingAll("answer", "offer");
    assertWrongState(RdmaEndpoint.State.ERROR, "expected", near::offer);
  }

  @Test
  default void aClosedDeviceRefusesAllWork() throws Exception {
    RdmaDevice device = devices().readOnlyDevice();
    RdmaEndpoint endpoint = devices().connectTo(device).far();
    MemoryRegion region = devices().blank(device, 8, MemoryRegion.Access.LOCAL_WRITE);
    endpoint.post(new WorkRequest().receive().local(region, 0, 8));
    device.close();
    assertWrongState(
        RdmaEndpoint.State.CLOSED, "closed", () -> endpoint.post(new WorkRequest().send()));
    assertWrongState(
        RdmaEndpoint.State.CLOSED, "closed", () -> device.createEndpoint(DevicePair.SMALL));
    assertWrongState(
        RdmaEndpoint.State.CLOSED,
        "closed",
        () -> device.register(region.address(), 8, MemoryRegion.Access.REMOTE_READ));
  }
}
