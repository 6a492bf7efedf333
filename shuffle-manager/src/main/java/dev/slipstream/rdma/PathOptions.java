package dev.slipstream.rdma;

import java.util.OptionalInt;

/**
 * How a verbs connection's packets are marked. What is left empty is as {@code rdma_cm} would have
 * it on this host.
 *
 * @param trafficClass RoCE's type of service: the DSCP times four, plus the two bits of ECN
 * @param serviceLevel InfiniBand's, or on RoCE the VLAN priority
 * @param partitionKey with or without its bit for full membership
 */
public record PathOptions(
    OptionalInt trafficClass, OptionalInt serviceLevel, OptionalInt partitionKey) {
  public static final PathOptions HOST_DEFAULTS =
      new PathOptions(OptionalInt.empty(), OptionalInt.empty(), OptionalInt.empty());
}
