package dev.slipstream.shuffle.peer;

import dev.slipstream.common.conf.TransportType;
import dev.slipstream.common.metrics.ExecutorEventBuffer;
import dev.slipstream.common.metrics.FallbackKinds;
import dev.slipstream.shuffle.transport.arena.ArenaAccess;
import dev.slipstream.shuffle.transport.arena.ArenaDescriptor;
import dev.slipstream.shuffle.transport.arena.RdmaLocation;
import dev.slipstream.shuffle.transport.rdma.RdmaService;
import dev.slipstream.shuffle.transport.shm.SharedMemoryArenaAccess;
import java.io.IOException;
import java.security.SecureRandom;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import org.apache.spark.storage.BlockManagerId;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * A reader's side of a handshake: it gets the owner's descriptor, picks the best transport that
 * works, and logs why it passed over any better one.
 *
 * @param whyNoRdma why there is no {@code rdma}, or why it is not verbs
 */
public record TransportNegotiator(
    String applicationId,
    HandshakeChannel channel,
    TransportType transport,
    ShuffleFileAccess host,
    @Nullable RdmaService rdma,
    Optional<String> whyNoRdma,
    ExecutorEventBuffer events)
    implements PeerTable.Handshake {
  private static final Logger LOG = LoggerFactory.getLogger(TransportNegotiator.class);
  private static final SecureRandom NONCES = new SecureRandom();

  /** Never fails: a peer that cannot be reached is left to Spark's own fetch. */
  @Override
  public PeerAccess connect(BlockManagerId self, BlockManagerId owner, Runnable heard) {
    if (transport == TransportType.TCP) {
      return byTcp(owner, List.of(), PeerAccess.unreached(List.of(), false, false));
    }
    boolean sameHost = owner.host().equals(self.host());
    if (host.hasShuffleService() && !sameHost && rdma == null) {
      // Stock Spark makes no connection to such an executor, and a descriptor would be of no use.
      String why = "it is on another host; no RDMA: " + whyNoRdma.orElse("there is no device");
      return byTcp(owner, List.of(why), PeerAccess.unreached(List.of(), false, false));
    }
    ExecutorDescriptor descriptor;
    try {
      descriptor = ExecutorDescriptor.decode(channel.fetch(owner, HandshakeServer.descriptorId()));
    } catch (IOException e) {
      String why = "cannot get its descriptor: " + e.getMessage();
      return byTcp(owner, List.of(why), PeerAccess.UNKNOWN);
    }
    heard.run();
    if (!descriptor.executorId().equals(owner.executorId())
        || !descriptor.applicationId().equals(applicationId)) {
      String successor = descriptor.executorId() + " of " + descriptor.applicationId();
      String why = "it has ended, and executor " + successor + " has taken its port";
      return byTcp(owner, List.of(why), PeerAccess.UNKNOWN);
    }
    List<String> dirs =
        sameHost && host.readsFiles() && transport.allows(TransportType.SHM)
            ? descriptor.localDirs()
            : List.of();
    PeerAccess unreached = PeerAccess.unreached(dirs, false, descriptor.mayHoldRaw());
    ArenaDescriptor offer = descriptor.arena();
    if (offer == null) {
      return byTcp(owner, List.of("it has no arena"), unreached);
    }

    List<String> reasons = new ArrayList<>();
    if (transport.allows(TransportType.SHM)) {
      // Tried whatever the host names say: containers can share a PID namespace and not a name.
      try {
        PeerAccess peer = proven(SharedMemoryArenaAccess.open(offer), offer, unreached);
        return choose(owner, TransportType.SHM, reasons, peer);
      } catch (IOException e) {
        reasons.add("not shm: " + (sameHost ? e.getMessage() : "it is on another host"));
      }
    }
    return transport == TransportType.SHM
        ? byTcp(owner, reasons, unreached)
        : byRdma(endpointExchange(self, owner, offer, heard), owner, offer, unreached, reasons);
  }

  private PeerAccess byTcp(BlockManagerId owner, List<String> reasons, PeerAccess peer) {
    return choose(owner, TransportType.TCP, reasons, peer);
  }

  private PeerAccess byRdma(
      RdmaService.EndpointExchange exchange,
      BlockManagerId owner,
      ArenaDescriptor offer,
      PeerAccess unreached,
      List<String> reasons) {
    whyNoRdma.ifPresent(why -> reasons.add((rdma == null ? "not RDMA: " : "not verbs: ") + why));
    RdmaLocation target = offer.rdma();
    if (rdma == null || target == null || !target.kind().equals(rdma.kind())) {
      if (rdma != null) {
        String theirs =
            target == null
                ? "no RDMA device in use"
                : target.kind() + " and we have " + rdma.kind();
        reasons.add("not " + rdma.transport() + ": it has " + theirs);
      }
      return byTcp(owner, reasons, unreached);
    }
    try {
      ArenaAccess access = rdma.connect(offer, target, exchange);
      return choose(owner, rdma.transport(), reasons, proven(access, offer, unreached));
    } catch (IOException e) {
      reasons.add("not " + rdma.transport() + ": " + e.getMessage());
      return byTcp(owner, reasons, PeerAccess.unreached(unreached.localDirs(), true, true));
    }
  }

  private RdmaService.EndpointExchange endpointExchange(
      BlockManagerId self, BlockManagerId owner, ArenaDescriptor offer, Runnable heard) {
    long nonce = NONCES.nextLong(Long.MAX_VALUE);
    return new RdmaService.EndpointExchange() {
      @Override
      public void hello(byte[] endpoint) throws IOException {
        byte[] hello = HandshakeServer.hello(offer, self.executorId(), endpoint);
        channel.upload(owner, HandshakeServer.helloId(nonce), hello);
        heard.run();
      }

      @Override
      public byte[] answer() throws IOException {
        byte[] answer = channel.fetch(owner, HandshakeServer.answerId(nonce));
        heard.run();
        return answer;
      }
    };
  }

  private static PeerAccess proven(ArenaAccess access, ArenaDescriptor offer, PeerAccess unreached)
      throws IOException {
    try {
      access.prove(offer.tokenBytes());
      return PeerAccess.reached(access, unreached.localDirs(), unreached.mayHoldRaw());
    } catch (IOException e) {
      access.close();
      throw e;
    }
  }

  private PeerAccess choose(
      BlockManagerId owner, TransportType chosen, List<String> reasons, PeerAccess peer) {
    String why = String.join("; ", reasons);
    String choice =
        "Reading executor " + owner.executorId() + " on " + owner.host() + " by " + chosen;
    String message = reasons.isEmpty() ? choice : choice + " (" + why + ")";
    events.choseTransport(owner.executorId(), chosen, why);
    if (chosen == TransportType.TCP && transport != TransportType.TCP) {
      events.fellBack(FallbackKinds.PEER_BY_TCP, why);
    }
    if (transport.allows(chosen)) {
      LOG.info(message);
    } else {
      LOG.warn(message);
    }
    return peer;
  }
}
