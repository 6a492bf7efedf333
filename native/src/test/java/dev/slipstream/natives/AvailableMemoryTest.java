package dev.slipstream.natives;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class AvailableMemoryTest {
  @TempDir private Path root;

  private void write(String name, String text) throws IOException {
    Files.createDirectories(root.resolve(name).getParent());
    Files.writeString(root.resolve(name), text);
  }

  @Test
  void isWhatTheHostHasAvailable() throws IOException {
    assertThat(new AvailableMemory(root).bytes()).isEqualTo(Long.MAX_VALUE);
    write("proc/meminfo", "MemTotal:  900 kB\nMemFree: 1 kB\nMemAvailable:     500 kB\n");
    assertThat(new AvailableMemory(root).bytes()).isEqualTo(500 * 1024);
    assertThat(AvailableMemory.ofThisProcess().bytes()).isBetween(1L, 1L << 50);
  }

  @Test
  void anyCgroupAboveMayBeTheTightestAndCachedFilesAreFree() throws IOException {
    write("proc/self/cgroup", "0::/pod/container\n");
    write("sys/fs/cgroup/pod/container/memory.max", "max\n");
    write("sys/fs/cgroup/pod/memory.max", "1000\n");
    write("sys/fs/cgroup/pod/memory.current", "900\n");
    write(
        "sys/fs/cgroup/pod/memory.stat",
        "file 700\nshmem 400\ninactive_file 200\nactive_file 100\n");
    assertThat(new AvailableMemory(root).bytes()).isEqualTo(400);
  }

  @Test
  void inAVersion1ContainerTheMountIsTheGroup() throws IOException {
    write("proc/self/cgroup", "5:cpu:/other\n4:memory:/docker/abc\n");
    write("sys/fs/cgroup/memory/memory.limit_in_bytes", "1000\n");
    write("sys/fs/cgroup/memory/memory.usage_in_bytes", "900\n");
    write("sys/fs/cgroup/memory/memory.stat", "inactive_file 1\ntotal_inactive_file 50\n");
    assertThat(new AvailableMemory(root).bytes()).isEqualTo(150);
    write("sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712\n");
    assertThat(new AvailableMemory(root).bytes()).isEqualTo(Long.MAX_VALUE);
  }
}
