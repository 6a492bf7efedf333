package dev.slipstream.rdma.engine;

import dev.slipstream.rdma.DeviceOptions;
import dev.slipstream.rdma.NotSupportedException;
import dev.slipstream.rdma.ProviderExtension;
import java.util.Comparator;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.function.Predicate;

/** The part of choosing a port that is the same for every provider. */
public final class PortSelection {
  private static final int MAX_NAMED = 8;

  private PortSelection() {}

  /** The ports that the options allow, hardware first and then in the given order. Never empty. */
  public static <P> List<P> among(
      List<P> ports,
      Predicate<P> isNamed,
      DeviceOptions options,
      Predicate<P> isSoftware,
      Comparator<P> order)
      throws NotSupportedException {
    List<P> named =
        ports.stream()
            .filter(isNamed)
            .sorted(Comparator.comparing(isSoftware::test).thenComparing(order))
            .toList();
    if (named.isEmpty()) {
      StringBuilder wanted = new StringBuilder(options.device().orElse("any device"));
      options.port().ifPresent(port -> wanted.append(" port ").append(port));
      options.gidIndex().ifPresent(index -> wanted.append(" GID ").append(index));
      List<String> found = ports.stream().map(P::toString).distinct().limit(MAX_NAMED).toList();
      throw new NotSupportedException("no active port matches " + wanted + "; there are " + found);
    }
    if (options.allowSoftware()) {
      return named;
    }
    if (isSoftware.test(named.get(0))) {
      throw new NotSupportedException(
          named.get(0) + " is a software device, and those are not allowed");
    }
    return named.stream().filter(isSoftware.negate()).toList();
  }

  /** The names of the extensions that a port has, and that the options allow. */
  public static Set<String> extensions(DeviceOptions options, boolean atomics, boolean immediate) {
    Set<String> names = new HashSet<>();
    if (options.allowRemoteWrites() && atomics) {
      names.add(ProviderExtension.FETCH_AND_ADD.name());
      names.add(ProviderExtension.COMPARE_AND_SWAP.name());
    }
    if (options.allowRemoteWrites() && immediate) {
      names.add(ProviderExtension.WRITE_WITH_IMMEDIATE.name());
    }
    return names;
  }
}
