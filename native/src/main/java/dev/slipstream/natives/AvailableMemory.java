package dev.slipstream.natives;

import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.lang.management.MemoryType;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.OptionalLong;
import java.util.function.ToLongBiFunction;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * How much more memory this process can take right now before the kernel kills something: the least
 * that the host, or any cgroup above the process, has left. Cached files count as free.
 *
 * @param root of the file system
 */
public record AvailableMemory(Path root) {
  /** The file names of one version of cgroups. */
  private record Hierarchy(
      Pattern membership, String mount, String limit, String usage, String statPrefix) {}

  private static final List<Hierarchy> HIERARCHIES =
      List.of(
          new Hierarchy(
              Pattern.compile("0::/(.*)"), "sys/fs/cgroup", "memory.max", "memory.current", ""),
          new Hierarchy(
              Pattern.compile("\\d+:(?:[^:]*,)?memory(?:,[^:]*)?:/(.*)"),
              "sys/fs/cgroup/memory",
              "memory.limit_in_bytes",
              "memory.usage_in_bytes",
              "total_"));

  public static AvailableMemory ofThisProcess() {
    return new AvailableMemory(Path.of("/"));
  }

  /** What the heap may still take. Under {@code -Xms} it is all committed, and has no pages yet. */
  public static long untouchedHeapBytes() {
    Runtime jvm = Runtime.getRuntime();
    long touched = jvm.totalMemory();
    if (!ManagementFactory.getRuntimeMXBean().getInputArguments().contains("-XX:+AlwaysPreTouch")) {
      long peak =
          ManagementFactory.getMemoryPoolMXBeans().stream()
              .filter(pool -> pool.getType() == MemoryType.HEAP)
              .mapToLong(pool -> pool.getPeakUsage().getUsed())
              .sum();
      touched = Math.min(touched, peak);
    }
    return Math.max(0, jvm.maxMemory() - touched);
  }

  /** What cannot be read sets no bound. */
  public long bytes() {
    OptionalLong kibibytes = field(lines(root.resolve("proc/meminfo")), "MemAvailable:");
    long least = kibibytes.isPresent() ? kibibytes.getAsLong() * 1024 : Long.MAX_VALUE;
    return Math.min(least, leastOverGroups(AvailableMemory::leftIn));
  }

  /** The lowest limit of any cgroup above the process. */
  public OptionalLong cgroupLimit() {
    long least =
        leastOverGroups((group, hierarchy) -> limitOf(group, hierarchy).orElse(Long.MAX_VALUE));
    return least == Long.MAX_VALUE ? OptionalLong.empty() : OptionalLong.of(least);
  }

  private static OptionalLong limitOf(Path group, Hierarchy hierarchy) {
    return field(lines(group.resolve(hierarchy.limit)), "");
  }

  private long leastOverGroups(ToLongBiFunction<Path, Hierarchy> measure) {
    long least = Long.MAX_VALUE;
    for (String line : lines(root.resolve("proc/self/cgroup"))) {
      for (Hierarchy hierarchy : HIERARCHIES) {
        Matcher member = hierarchy.membership.matcher(line);
        if (member.matches()) {
          // In a container the path may not exist, and the mount itself is the container's group.
          Path mount = root.resolve(hierarchy.mount);
          for (Path group = mount.resolve(member.group(1));
              group != null && group.startsWith(mount);
              group = group.getParent()) {
            least = Math.min(least, measure.applyAsLong(group, hierarchy));
          }
        }
      }
    }
    return least;
  }

  private static long leftIn(Path group, Hierarchy hierarchy) {
    OptionalLong limit = limitOf(group, hierarchy);
    if (limit.isEmpty()) {
      return Long.MAX_VALUE;
    }
    List<String> stat = lines(group.resolve("memory.stat"));
    long held =
        field(lines(group.resolve(hierarchy.usage)), "").orElse(0)
            - field(stat, hierarchy.statPrefix + "active_file ").orElse(0)
            - field(stat, hierarchy.statPrefix + "inactive_file ").orElse(0);
    return Math.max(0, limit.getAsLong() - Math.max(0, held));
  }

  /** The number after a label. There is none where a limit is "max", or too large to be meant. */
  private static OptionalLong field(List<String> lines, String label) {
    return lines.stream()
        .filter(line -> line.startsWith(label))
        .map(line -> line.substring(label.length()).strip().split(" ", 2)[0])
        .filter(value -> value.matches("\\d{1,15}"))
        .mapToLong(Long::parseLong)
        .findFirst();
  }

  private static List<String> lines(Path file) {
    try {
      return Files.readAllLines(file);
    } catch (IOException e) {
      return List.of();
    }
  }
}
