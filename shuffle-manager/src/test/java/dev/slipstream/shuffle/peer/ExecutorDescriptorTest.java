package dev.slipstream.shuffle.peer;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.slipstream.natives.SharedMemory;
import dev.slipstream.shuffle.store.arena.ArenaLayout;
import dev.slipstream.shuffle.transport.arena.ArenaDescriptor;
import dev.slipstream.shuffle.transport.arena.RdmaLocation;
import java.io.IOException;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Random;
import org.junit.jupiter.api.Test;

class ExecutorDescriptorTest {
  private final ExecutorDescriptor descriptor =
      new ExecutorDescriptor(
          "app",
          "7",
          List.of("/a", "/b é"),
          true,
          new ArenaDescriptor(
              new ArenaLayout(1 << 30),
              "ab".repeat(16),
              new SharedMemory.Location(12, 3, "name"),
              new RdmaLocation("verbs", true, 1L << 46, -5)));

  @Test
  void roundTrip() throws IOException {
    for (ExecutorDescriptor each :
        List.of(descriptor, new ExecutorDescriptor("", "1", List.of("/a"), false, null))) {
      assertThat(ExecutorDescriptor.decode(each.encode())).isEqualTo(each);
    }
  }

  @Test
  void keepsItsSecretsOutOfLogs() {
    assertThat(descriptor.toString()).doesNotContain("abab").doesNotContain("-5");
  }

  @Test
  void refusesAnotherVersion() throws IOException {
    byte[] bytes = descriptor.encode();
    bytes[3]++;
    assertThatThrownBy(() -> ExecutorDescriptor.decode(bytes))
        .hasMessageContaining("the peer has arena layout " + (ArenaLayout.VERSION + 1));
  }

  @Test
  void refusesOnePastItsLimits() throws IOException {
    assertThatThrownBy(() -> ExecutorDescriptor.decode(new byte[(1 << 20) + 1]))
        .hasMessageContaining("the limit is 1048576");
    byte[] crowded =
        new ExecutorDescriptor("", "1", Collections.nCopies(1025, "/"), false, null).encode();
    assertThatThrownBy(() -> ExecutorDescriptor.decode(crowded))
        .hasMessageContaining("the limit is 1024");
  }

  @Test
  void damageIsAnIoExceptionOrAWellFormedCard() throws IOException {
    Random random = new Random(1);
    byte[] whole = descriptor.encode();
    for (int round = 0; round < 20_000; round++) {
      byte[] bytes =
          Arrays.copyOf(
              whole, round % 2 == 0 ? whole.length : 1 + random.nextInt(whole.length - 1));
      bytes[random.nextInt(bytes.length)] ^= (byte) (1 + random.nextInt(255));
      try {
        ExecutorDescriptor other = ExecutorDescriptor.decode(bytes);
        assertThat(ExecutorDescriptor.decode(other.encode())).isEqualTo(other);
      } catch (IOException e) {
        assertThat(e.getMessage()).isNotBlank();
      }
    }
  }
}
