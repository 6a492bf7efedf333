package dev.slipstream.harness;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;

/** What an executor's process holds outside its Java heap, as the kernel sees it. */
public record MemoryFootprint(long privateBytes, long arenaBytes) {
  /** With compressed pointers the heap lies far below this, and every other mapping above. */
  private static final long HEAP_END = 1L << 38;

  public static MemoryFootprint ofThisProcess() throws IOException {
    long privateBytes = 0;
    long arenaBytes = 0;
    boolean inHeap = false;
    boolean inOwnArena = false;
    for (String line : Files.readAllLines(Path.of("/proc/self/smaps"))) {
      String[] fields = line.split("\\s+", -1);
      if (!fields[0].endsWith(":")) {
        inHeap =
            Long.compareUnsigned(
                    Long.parseUnsignedLong(line.substring(0, line.indexOf('-')), 16), HEAP_END)
                < 0;
        inOwnArena = line.contains("/memfd:slipstream") && fields[1].startsWith("rw");
      } else if (fields[0].equals("Anonymous:") && !inHeap) {
        privateBytes += Long.parseLong(fields[1]) * 1024;
      } else if (fields[0].equals("Rss:") && inOwnArena) {
        arenaBytes += Long.parseLong(fields[1]) * 1024;
      }
    }
    return new MemoryFootprint(privateBytes, arenaBytes);
  }

  /** For a report. Spark's Kryo cannot serialize a record. */
  public String fields() {
    return privateBytes + "\t" + arenaBytes;
  }
}
