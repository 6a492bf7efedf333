package dev.slipstream.shuffle.peer;

import dev.slipstream.common.conf.Transport;
import dev.slipstream.common.metrics.Fallbacks;
import dev.slipstream.common.metrics.Journal;
import dev.slipstream.shuffle.transport.ArenaAccess;
import dev.slipstream.shuffle.transport.ArenaDescriptor;
import dev.slipstream.shuffle.transport.RdmaLocation;
import dev.slipstream.shuffle.transport.rdma.RdmaService;
import dev.slipstream.shuffle.transport.shm.LocalAccess;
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
 * A reader's side of a meeting: it gets the owner's card, picks the best transport that works, and
 * logs why it passed over any better one.
 *
 * @param whyNoRdma why there is no {@code rdma}, or why it is not verbs
 */
public record Meeting(
    String applicationId,
    Courier courier,
    Transport transport,
    HostRules host,
    @Nullable RdmaService rdma,
    Optional<String> whyNoRdma,
    Journal journal) {
  private static final Logger LOG = LoggerFactory.getLogger(Meeting.class);
  private static final SecureRandom NONCES = new SecureRandom();

  /** Never fails: a peer that cannot be met is left to Spark's own fetch. */
  Peer meet(BlockManagerId self, BlockManagerId owner) {
    if (transport == Transport.TCP) {
      return choose(owner, Transport.TCP, List.of(), Peer.unreached(List.of(), false));
    }
    boolean sameHost = owner.host().equals(self.host());
    if (host.hasShuffleService() && !sameHost && rdma == null) {
      // Stock Spark makes no connection to such an executor, and a card would be of no use.
      return choose(
          owner,
          Transport.TCP,
          List.of("it is on another host; no RDMA: " + whyNoRdma.orElse("there is no device")),
          Peer.unreached(List.of(), false));
    }
    Card card;
    try {
      card = Card.decode(courier.fetch(owner, Reception.cardId()));
    } catch (IOException e) {
      return choose(
          owner, Transport.TCP, List.of("cannot get its card: " + e.getMessage()), Peer.STRANGER);
    }
    if (!card.executorId().equals(owner.executorId())
        || !card.applicationId().equals(applicationId)) {
      return host.hasShuffleService()
          ? Peer.STRANGER
          : Peer.replacedBy("executor " + card.executorId() + " of " + card.applicationId());
    }
    List<String> dirs =
        sameHost && host.readsFiles() && transport.allows(Transport.SHM)
            ? card.localDirs()
            : List.of();
    ArenaDescriptor offer = card.arena();
    if (offer == null) {
      return choose(owner, Transport.TCP, List.of("it has no arena"), Peer.unreached(dirs, false));
    }

    List<String> reasons = new ArrayList<>();
    if (transport.allows(Transport.SHM)) {
      // Tried whatever the host names say: containers can share a PID namespace and not a name.
      try {
        return choose(owner, Transport.SHM, reasons, proven(LocalAccess.open(offer), offer, dirs));
      } catch (IOException e) {
        reasons.add("not shm: " + (sameHost ? e.getMessage() : "it is on another host"));
      }
    }
    return transport == Transport.SHM
        ? choose(owner, Transport.TCP, reasons, Peer.unreached(dirs, false))
        : byRdma(self, owner, offer, dirs, reasons);
  }

  private Peer byRdma(
      BlockManagerId self,
      BlockManagerId owner,
      ArenaDescriptor offer,
      List<String> dirs,
      List<String> reasons) {
    whyNoRdma.ifPresent(why -> reasons.add((rdma == null ? "not RDMA: " : "not verbs: ") + why));
    RdmaLocation target = offer.rdma();
    if (rdma == null || target == null || !target.kind().equals(rdma.kind())) {
      if (rdma != null) {
        reasons.add(
            "not "
                + rdma.transport()
                + ": it has "
                + (target == null
                    ? "no RDMA device in use"
                    : target.kind() + " and we have " + rdma.kind()));
      }
      return choose(owner, Transport.TCP, reasons, Peer.unreached(dirs, false));
    }
    try {
      ArenaAccess access = rdma.connect(offer, target, handshake(self, owner, offer));
      return choose(owner, rdma.transport(), reasons, proven(access, offer, dirs));
    } catch (IOException e) {
      reasons.add("not " + rdma.transport() + ": " + e.getMessage());
      return choose(owner, Transport.TCP, reasons, Peer.unreached(dirs, true));
    }
  }

  private RdmaService.Handshake handshake(
      BlockManagerId self, BlockManagerId owner, ArenaDescriptor offer) {
    long nonce = NONCES.nextLong(Long.MAX_VALUE);
    return new RdmaService.Handshake() {
      @Override
      public void hello(byte[] endpoint) throws IOException {
        courier.upload(
            owner, Reception.helloId(nonce), Reception.hello(offer, self.executorId(), endpoint));
      }

      @Override
      public byte[] answer() throws IOException {
        return courier.fetch(owner, Reception.answerId(nonce));
      }
    };
  }

  private static Peer proven(ArenaAccess access, ArenaDescriptor offer, List<String> dirs)
      throws IOException {
    try {
      access.prove(offer.tokenBytes());
      return Peer.reached(access, dirs);
    } catch (IOException e) {
      access.close();
      throw e;
    }
  }

  private Peer choose(BlockManagerId owner, Transport chosen, List<String> reasons, Peer peer) {
    String message =
        "Reading executor "
            + owner.executorId()
            + " on "
            + owner.host()
            + " by "
            + chosen
            + (reasons.isEmpty() ? "" : " (" + String.join("; ", reasons) + ")");
    journal.met(owner.executorId(), chosen, String.join("; ", reasons));
    if (chosen == Transport.TCP && transport != Transport.TCP) {
      journal.fellBack(Fallbacks.PEER_BY_TCP, String.join("; ", reasons));
    }
    if (transport.allows(chosen)) {
      LOG.info(message);
    } else {
      LOG.warn(message);
    }
    return peer;
  }
}
