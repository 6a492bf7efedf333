package dev.slipstream.rdma;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import java.nio.ByteOrder;
import java.util.List;
import java.util.OptionalInt;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import org.junit.jupiter.api.Test;

/** Atomics and write with immediate. */
interface ExtensionContract extends Contract {
  @Test
  default void anExtensionIsThereExactlyIfTheAttributesNameIt() throws Exception {
    RdmaDevice readOnly = devices().readOnlyDevice();
    assertThat(readOnly.attributes().extensions()).isEmpty();
    if (readOnly.attributes().connection() != ConnectionMode.DATAGRAM) {
      assertThat(devices().near.attributes().extensions()).isNotEmpty();
    }
    for (RdmaDevice device : List.of(devices().near, readOnly)) {
      RdmaEndpoint endpoint = devices().endpoint(device, DevicePair.SMALL);
      for (ProviderExtension<?> extension :
          List.of(
              ProviderExtension.FETCH_AND_ADD,
              ProviderExtension.COMPARE_AND_SWAP,
              ProviderExtension.WRITE_WITH_IMMEDIATE,
              new ProviderExtension<>("multicast", Runnable.class))) {
        if (device.attributes().extensions().contains(extension.name())) {
          assertThat(endpoint.extension(extension)).isInstanceOf(extension.type());
        } else {
          assertThatThrownBy(() -> endpoint.extension(extension))
              .isInstanceOf(NotSupportedException.class)
              .hasMessageStartingWith(extension.name() + " is not supported");
        }
      }
    }
  }

  default void skipUnlessItHas(ProviderExtension<?> extension) {
    assumeTrue(
        devices().near.attributes().extensions().contains(extension.name()),
        "this provider has no " + extension.name());
  }

  @Test
  default void atomicsChangeAWordAndReportWhatItHeld() throws Exception {
    skipUnlessItHas(ProviderExtension.FETCH_AND_ADD);
    RdmaEndpoint near = devices().connect(DevicePair.SMALL).near();
    DevicePair.Log log = new DevicePair.Log(near);
    BufferPool.PooledBuffer words =
        devices().blank(devices().far, 16, MemoryRegion.Access.REMOTE_WRITE);
    words.bytes().order(ByteOrder.nativeOrder()).putLong(8, 1L << 40);
    WorkRequest read =
        new WorkRequest().read(words.remote(), 8).local(devices().landing(8), 0, 8).tag(9);
    ProviderExtension.FetchAndAdd add = near.extension(ProviderExtension.FETCH_AND_ADD);
    ProviderExtension.CompareAndSwap swap = near.extension(ProviderExtension.COMPARE_AND_SWAP);

    add.post(read, -3);
    assertThat(log.next()).isEqualTo(atomic(Completion.Kind.FETCH_AND_ADD, 1L << 40));
    swap.post(read, 1L << 40, 5);
    assertThat(log.next()).isEqualTo(atomic(Completion.Kind.COMPARE_AND_SWAP, (1L << 40) - 3));
    swap.post(read, (1L << 40) - 3, 7);
    assertThat(log.next()).isEqualTo(atomic(Completion.Kind.COMPARE_AND_SWAP, (1L << 40) - 3));
    assertThat(words.bytes().getLong(0)).isZero();
    assertThat(words.bytes().getLong(8)).isEqualTo(7);

    assertThatThrownBy(
            () -> add.post(read.read(words.remote(), 4).local(devices().landing(8), 0, 8), 1))
        .hasMessageContaining("aligned");
  }

  private static DevicePair.Heard atomic(Completion.Kind kind, long previous) {
    return new DevicePair.Heard(
        kind, 9, Completion.Status.SUCCESS, 8, OptionalInt.empty(), previous);
  }

  @Test
  default void theTargetHearsOfEachWriteWithImmediateOnceItsDataIsThere() throws Exception {
    skipUnlessItHas(ProviderExtension.WRITE_WITH_IMMEDIATE);
    int count = 70;
    DevicePair.Pair pair = devices().connect(EndpointOptions.depths(count, count));
    DevicePair.Log writer = new DevicePair.Log(pair.near());
    BufferPool.PooledBuffer from =
        devices().filled(devices().near, count, MemoryRegion.Access.LOCAL_WRITE);
    BufferPool.PooledBuffer into =
        devices().blank(devices().far, count, MemoryRegion.Access.REMOTE_WRITE);
    BlockingQueue<List<Long>> heard = new LinkedBlockingQueue<>();
    pair.far()
        .on(
            Completion.Kind.REMOTE_WRITE,
            write ->
                heard.add(
                    List.of(
                        (long) write.immediate(),
                        (long) into.bytes().get(write.immediate()),
                        write.tag())));
    for (int index = 0; index < count; index++) {
      pair.far().post(new WorkRequest().receive().tag(index));
      pair.near()
          .extension(ProviderExtension.WRITE_WITH_IMMEDIATE)
          .post(
              new WorkRequest().write(into.remote(), index).local(from, index, 1).tag(index),
              index);
    }
    for (int index = 0; index < count; index++) {
      List<Long> write = DevicePair.take(heard);
      assertThat(write).startsWith((long) index, (long) from.bytes().get(index));
      assertThat(write.get(2)).isIn((long) index, Completion.NO_TAG);
      assertThat(writer.next())
          .isEqualTo(DevicePair.Heard.success(Completion.Kind.WRITE_WITH_IMMEDIATE, index, 1));
    }
  }
}
