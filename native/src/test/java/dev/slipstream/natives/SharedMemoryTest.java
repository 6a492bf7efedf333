package dev.slipstream.natives;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.Random;
import java.util.UUID;
import org.junit.jupiter.api.Test;

class SharedMemoryTest {
  @Test
  void asksForHugePagesAtAnAddressThatCanHaveThem() throws IOException {
    assumeTrue(
        Files.exists(Path.of("/sys/kernel/mm/transparent_hugepage")),
        "the kernel has no huge pages");
    try (SharedMemory memory = SharedMemory.create("huge", (4 << 20) + 4096, 4 << 20)) {
      assertThat(memory.address() % (2 << 20)).isZero();
      String mapping = Long.toHexString(memory.address());
      assertThat(
              Files.readString(Path.of("/proc/self/smaps"))
                  .replaceFirst("(?s).*\n" + mapping + "-.*?(VmFlags:[^\n]*).*", "$1"))
          .startsWith("VmFlags")
          .contains(" hg");
    }
  }

  private static final int SIZE = 1 << 20;

  private final String name = "test-" + UUID.randomUUID();

  private long mappings() throws IOException {
    return Files.readAllLines(Path.of("/proc/self/maps")).stream()
        .filter(line -> line.contains(name))
        .count();
  }

  @Test
  void aReaderSeesLaterWritesAndOutlivesTheOwner() throws IOException {
    SharedMemory owner = SharedMemory.create(name, SIZE);
    try (SharedMemoryReader reader = SharedMemoryReader.open(owner.location(), SIZE)) {
      byte[] written = new byte[SIZE - 3];
      new Random(1).nextBytes(written);
      owner.commit(0, SIZE);
      owner.view(3, written.length).put(written);
      owner.close();
      byte[] read = new byte[written.length];
      reader.read(3, read, 0, 1);
      reader.read(4, read, 1, read.length - 1);
      assertThat(read).isEqualTo(written);
      assertThat(owner.location().exists()).isFalse();
      assertThat(mappings()).isZero();
      assertThatThrownBy(() -> reader.read(SIZE - 1, read, 0, 2))
          .hasMessageContaining("ends before");
    }
  }

  @Test
  void aKilledTaskDoesNotCloseTheReaderThatOthersShare() throws IOException {
    try (SharedMemory owner = SharedMemory.create(name, SIZE);
        SharedMemoryReader reader = SharedMemoryReader.open(owner.location(), SIZE)) {
      owner.view(0, 1).put((byte) 7);
      byte[] read = new byte[2];
      Thread.currentThread().interrupt();
      reader.read(0, read, 0, 1);
      assertThat(Thread.interrupted()).isTrue();
      reader.read(0, read, 1, 1);
      assertThat(read).containsExactly(7, 7);
    }
  }

  @Test
  void theLastHolderUnmaps() throws IOException {
    SharedMemory memory = SharedMemory.create(name, SIZE);
    assertThat(memory.retain()).isTrue();
    memory.close();
    memory.close();
    assertThat(memory.retain()).isFalse();
    assertThat(mappings()).isOne();
    memory.release();
    assertThat(mappings()).isZero();
  }

  @Test
  void refusesMemoryOfAnotherNameOrSize() throws IOException {
    try (SharedMemory memory = SharedMemory.create(name, SIZE)) {
      SharedMemory.Location real = memory.location();
      SharedMemory.Location successor =
          new SharedMemory.Location(real.processId(), real.descriptor(), "other");
      assertThatThrownBy(() -> SharedMemoryReader.open(successor, SIZE))
          .hasMessageContaining("not the peer's memory");
      assertThatThrownBy(() -> SharedMemoryReader.open(real, 2 * SIZE))
          .hasMessageContaining("not a memfd of");
    }
  }

  @Test
  void cannotBeShrunkUnderAReader() throws IOException {
    try (SharedMemory memory = SharedMemory.create(name, SIZE)) {
      assertThat(Libc.ftruncate(memory.location().descriptor(), 0)).isEqualTo(-1);
    }
  }

  @Test
  void aMissingLibraryIsAnExceptionThatNamesIt() {
    assertThatThrownBy(() -> BundledLibrary.bind("absent", SharedMemoryTest.class))
        .isInstanceOf(IOException.class)
        .hasMessageContaining("built without the absent library");
  }

  @Test
  void whoeverOpensItCannotWrite() throws IOException {
    try (SharedMemory memory = SharedMemory.create(name, SIZE);
        FileChannel file =
            FileChannel.open(
                Path.of("/proc/self/fd/" + memory.location().descriptor()),
                StandardOpenOption.READ,
                StandardOpenOption.WRITE)) {
      assertThatThrownBy(() -> file.write(ByteBuffer.allocate(1))).isInstanceOf(IOException.class);
      assertThatThrownBy(() -> file.map(FileChannel.MapMode.READ_WRITE, 0, SIZE))
          .isInstanceOf(IOException.class);
    }
  }
}
