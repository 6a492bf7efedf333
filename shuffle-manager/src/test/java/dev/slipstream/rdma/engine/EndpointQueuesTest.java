package dev.slipstream.rdma.engine;

import static org.assertj.core.api.Assertions.assertThat;

import dev.slipstream.rdma.Completion;
import dev.slipstream.rdma.EndpointOptions;
import dev.slipstream.rdma.MemoryRegion;
import dev.slipstream.rdma.QueueFullException;
import dev.slipstream.rdma.RdmaEndpoint;
import dev.slipstream.rdma.RemoteRegion;
import dev.slipstream.rdma.WorkRequest;
import dev.slipstream.rdma.WrongStateException;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.Collections;
import java.util.HashSet;
import java.util.List;
import java.util.Random;
import java.util.Set;
import java.util.concurrent.Callable;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.FutureTask;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** What no provider that runs here can show, on one that does its worst. */
@Timeout(60)
class EndpointQueuesTest {
  private static final int REQUESTS = 120;

  @ParameterizedTest
  @ValueSource(ints = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12})
  void everyRequestEndsOnceAndInOrderAndFencesHold(int seed) throws Exception {
    Random random = new Random(seed);
    int failing = seed % 3 == 0 ? REQUESTS / 2 + random.nextInt(REQUESTS / 2) : -1;
    EndpointOptions.Waiting waiting =
        seed % 2 == 0 ? EndpointOptions.Waiting.EVENT : EndpointOptions.Waiting.POLLING;
    try (OutOfOrderDevice device = new OutOfOrderDevice(seed, failing)) {
      RdmaEndpoint endpoint =
          device.createEndpoint(EndpointOptions.depths(seed + 3, 0).withWaiting(waiting));
      endpoint.accept(ConnectionMessage.OFFER.wrap("unruly", ByteBuffer.allocate(0)));
      List<Long> tags = new CopyOnWriteArrayList<>();
      List<Completion.Status> statuses = new CopyOnWriteArrayList<>();
      CountDownLatch over = new CountDownLatch(1);
      endpoint.on(
          Completion.Kind.READ,
          read -> {
            tags.add(read.tag());
            statuses.add(read.status());
            if (read.tag() == REQUESTS - 1 && failing < 0) {
              over.countDown();
            }
          });
      endpoint.onFailure(failure -> over.countDown());

      int posted = 0;
      while (over.getCount() > 0) {
        WorkRequest read = new WorkRequest().read(new RemoteRegion(posted, 0, 0), 0).tag(posted);
        if (posted < REQUESTS
            && succeeds(() -> endpoint.post(random.nextInt(9) == 0 ? read.fenced() : read))) {
          posted++;
        } else if (waiting == EndpointOptions.Waiting.POLLING) {
          succeeds(endpoint::poll);
        } else {
          Thread.sleep(1);
        }
      }

      assertThat(tags).isEqualTo(LongStream.range(0, posted).boxed().toList());
      assertThat(device.overtakings).hasPositiveValue();
      assertThat(device.openAtFence).containsOnly(0);
      assertThat(statuses.indexOf(Completion.Status.REFUSED)).isEqualTo(failing);
      int successes = Collections.frequency(statuses, Completion.Status.SUCCESS);
      assertThat(statuses.subList(successes, posted)).doesNotContain(Completion.Status.SUCCESS);
      assertThat(successes).isGreaterThanOrEqualTo(failing < 0 ? REQUESTS : failing - seed - 3);
    }
  }

  private static boolean succeeds(Callable<?> call) throws Exception {
    try {
      call.call();
      return true;
    } catch (QueueFullException | WrongStateException e) {
      return false;
    }
  }

  @Test
  void anEndpointIsMadeWhileARegistrationHoldsTheDevice() throws Exception {
    try (OutOfOrderDevice device = new OutOfOrderDevice(1, -1)) {
      FutureTask<RdmaEndpoint> made =
          new FutureTask<>(() -> device.createEndpoint(EndpointOptions.depths(1, 0)));
      device.whilePinning =
          () -> {
            new Thread(made).start();
            assertThat(made).succeedsWithin(Duration.ofSeconds(20));
          };

      device.register(4096, 4096, MemoryRegion.Access.REMOTE_READ);

      assertThat(made.get().isOpen()).isTrue();
    }
  }

  @Test
  void anIdNamesItsOwnEndpointOrNone() throws Exception {
    Random random = new Random(1);
    try (OutOfOrderDevice device = new OutOfOrderDevice(1, -1)) {
      Set<Integer> gone = new HashSet<>();
      int live = 0;
      for (int step = 0; step < 600; step++) {
        if (live > 40 || (live > 0 && random.nextInt(5) < 2)) {
          EndpointQueues victim = device.endpoints().get(random.nextInt(live--));
          victim.close();
          assertThat(gone.add(victim.id())).isTrue();
        } else {
          device.createEndpoint(
              EndpointOptions.depths(1, 0).withWaiting(EndpointOptions.Waiting.POLLING));
          live++;
        }
      }
      assertThat(device.endpoints())
          .hasSize(live)
          .allMatch(queues -> device.endpoint(queues.id()) == queues);
      assertThat(gone).allMatch(id -> device.endpoint(id) == null);
    }
  }
}
