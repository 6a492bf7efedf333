package dev.slipstream.rdma.engine;

import static org.assertj.core.api.Assertions.assertThat;

import dev.slipstream.rdma.RdmaException;
import java.util.ArrayList;
import java.util.List;
import java.util.UUID;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;

@EnabledOnOs(OS.LINUX)
class PortClaimTest {
  @Test
  void claimsSpreadEvenlyAndOneThatEndsIsTakenNext() throws RdmaException {
    List<String> ports = Stream.generate(() -> UUID.randomUUID().toString()).limit(8).toList();
    List<PortClaim> claims = new ArrayList<>();
    while (claims.size() < 24) {
      claims.add(PortClaim.leastUsed(ports));
    }
    assertThat(
            claims.stream()
                .collect(Collectors.groupingBy(PortClaim::index, Collectors.counting()))
                .values())
        .hasSize(8)
        .containsOnly(3L);

    PortClaim ended = claims.remove(5);
    ended.close();
    try (PortClaim next = PortClaim.leastUsed(ports)) {
      assertThat(next.index()).isEqualTo(ended.index());
    }
    claims.forEach(PortClaim::close);
  }

  @Test
  void setsOfProcessorsAreComparedAsTheKernelWritesThem() {
    assertThat(RdmaSysfs.overlap("00000001,00000000", "0000,ffffffff,00000000\n")).isTrue();
    assertThat(RdmaSysfs.overlap("ff", "0000,ffffffff,00000000\n")).isFalse();
  }
}
