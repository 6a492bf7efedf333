package dev.slipstream.shuffle.peer;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.slipstream.rdma.BufferPool;
import dev.slipstream.rdma.DeviceOptions;
import dev.slipstream.rdma.EndpointOptions;
import dev.slipstream.rdma.MemoryRegion;
import dev.slipstream.rdma.RdmaDevice;
import dev.slipstream.rdma.RdmaEndpoint;
import dev.slipstream.rdma.RemoteRegion;
import dev.slipstream.rdma.WorkRequest;
import dev.slipstream.rdma.messages.LoopbackEndpoints;
import dev.slipstream.rdma.verbs.VerbsProvider;
import dev.slipstream.shuffle.store.arena.ArenaLayout;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.function.LongFunction;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** Runs in the guest, alone on its device. */
@Tag("verbs")
class VerbsTransportTest extends RdmaTransportTest {
  @Override
  RdmaDevice openDevice() throws IOException {
    return LoopbackEndpoints.overVerbs();
  }

  /** What the kernel holds, less the one queue pair that it keeps for itself. */
  private static int inKernel(String kind) throws IOException {
    Process rdma = new ProcessBuilder("rdma", "resource", "show", "rxe0").start();
    String output = new String(rdma.getInputStream().readAllBytes(), StandardCharsets.UTF_8);
    Matcher count = Pattern.compile(" " + kind + " (\\d+)").matcher(output);
    assertThat(count.find()).as(output).isTrue();
    return Integer.parseInt(count.group(1)) - (Set.of("qp", "cq", "pd").contains(kind) ? 1 : 0);
  }

  @Test
  void theKernelHoldsNothingOfOldConnectionsOrAfterClosing() throws IOException {
    for (int round = 0; round < 10; round++) {
      two.connect().close();
    }
    two.connect();
    assertThat(inKernel("qp")).isEqualTo(2);
    two.close();
    for (String kind : List.of("qp", "cq", "mr")) {
      assertThat(inKernel(kind)).as(kind).isZero();
    }
  }

  @Test
  void theTokenAndTheKeyAllowNoWriteAndNoReadBeyondTheArena() throws IOException {
    long start = two.offer.rdma().address();
    long end = start + two.offer.layout().segmentBytes();
    LongFunction<RemoteRegion> at =
        address -> new RemoteRegion(address, two.offer.rdma().firstKey(), 8);
    DeviceOptions writer =
        DeviceOptions.builder().allowSoftware(true).allowRemoteWrites(true).build();
    try (RdmaDevice device = new VerbsProvider().open(writer);
        BufferPool pool = new BufferPool(device, 1, 8, MemoryRegion.Access.LOCAL_WRITE);
        BufferPool.PooledBuffer local = pool.tryLease()) {
      postOnce(device, new WorkRequest().read(at.apply(end - 8), 0).local(local, 0, 8));
      List<WorkRequest> forbidden = new ArrayList<>();
      for (long address : new long[] {start - 1, end - 7, end, local.address(), 0}) {
        forbidden.add(new WorkRequest().read(at.apply(address), 0));
      }
      forbidden.add(new WorkRequest().write(at.apply(start + ArenaLayout.TOKEN_OFFSET), 0));
      for (WorkRequest request : forbidden) {
        assertThatThrownBy(() -> postOnce(device, request.local(local, 0, 8)))
            .hasMessageMatching(".*remote (access|invalid request) error.*");
      }
    }
    two.connect().arena().access().prove(two.offer.tokenBytes());
  }

  /** A refused request ends its connection, so each gets its own. */
  private void postOnce(RdmaDevice device, WorkRequest request) throws IOException {
    try (RdmaEndpoint endpoint = device.createEndpoint(EndpointOptions.depths(1, 0))) {
      two.upload(
          TwoExecutors.OWNER,
          HandshakeServer.helloId(1),
          HandshakeServer.hello(two.offer, "9", endpoint.offer()));
      byte[] answer;
      do {
        answer = two.fetch(TwoExecutors.OWNER, HandshakeServer.answerId(1));
      } while (answer.length == 0);
      endpoint.connect(answer, LoopbackEndpoints.PATIENCE);
      endpoint.await(endpoint.post(request), LoopbackEndpoints.PATIENCE);
    }
  }
}
