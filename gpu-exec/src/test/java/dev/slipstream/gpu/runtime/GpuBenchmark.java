package dev.slipstream.gpu.runtime;

import static org.assertj.core.api.Assertions.assertThat;

import dev.slipstream.common.conf.GpuPrecision;
import dev.slipstream.gpu.compiler.BenchmarkNetwork;
import dev.slipstream.gpu.cuda.TestGpu;
import dev.slipstream.gpu.runtime.device.LaunchMode;
import dev.slipstream.model.tensor.Tensor;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.FloatBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.stream.IntStream;

/**
 * A step of bin/gpu-check: the median time of a batch, from host memory to host memory, for replay,
 * for asynchronous launches of the same kernels, and for PyTorch.
 *
 * <p>PyTorch spins a core while it waits and Slipstream sleeps, so our smallest batches also pay
 * for waking a thread. Answers that differ fail the step, and a missed target does not.
 */
public final class GpuBenchmark {
  private static final double TOLERANCE = 1e-4;
  static final int NO_PYTORCH = 3;
  private static final int ROUNDS = 5;
  private static final int LARGEST_BATCH_WITH_TARGET = 256;

  private final boolean emulated = TestGpu.isEmulated();
  private final List<Integer> sizes =
      IntStream.iterate(1, rows -> rows <= (emulated ? 4 : 4096), rows -> 2 * rows)
          .boxed()
          .toList();
  private final Duration turn = Duration.ofMillis(emulated ? 1 : 100);
  private final BenchmarkNetwork network = new BenchmarkNetwork();
  private final Tensor rows = network.randomRows(sizes.get(sizes.size() - 1));
  private final Path folder;

  /** Microseconds, by contender and batch size. */
  private final Map<String, Map<Integer, Double>> medians = new LinkedHashMap<>();

  private final Map<Integer, Tensor> answers = new HashMap<>();

  private GpuBenchmark(Path folder) {
    this.folder = folder;
  }

  /** Takes a scratch folder, then the command that runs pytorch_peer.py, if there is a Python. */
  public static void main(String[] arguments) throws IOException, InterruptedException {
    TestGpu.assumeAvailable();
    GpuBenchmark benchmark = new GpuBenchmark(Path.of(arguments[0]));
    benchmark.measureOurs();
    // Now too, in case PyTorch takes too long.
    benchmark.print();
    if (arguments.length > 1
        && benchmark.measurePytorch(List.of(arguments).subList(1, arguments.length))) {
      benchmark.print();
    }
    benchmark.printTargets();
  }

  private void measureOurs() throws IOException {
    Path model = Files.write(folder.resolve("model.onnx"), network.onnx());
    try (BenchmarkedEngine replay =
            new BenchmarkedEngine(model, GpuPrecision.FP32, LaunchMode.REPLAY);
        BenchmarkedEngine launches =
            new BenchmarkedEngine(model, GpuPrecision.FP32, LaunchMode.PLAIN)) {
      for (int size : sizes) {
        List<Tensor> batch = List.of(rows.slice(0, size));
        // The first size also waits for the JIT compiler.
        for (BenchmarkedEngine contender : List.of(replay, launches)) {
          contender.time(batch, turn.multipliedBy(size == 1 ? 15 : 1));
        }
        List<Long> replayNanos = new ArrayList<>();
        List<Long> launchNanos = new ArrayList<>();
        for (int round = 0; round < ROUNDS; round++) {
          replayNanos.addAll(replay.time(batch, turn));
          launchNanos.addAll(launches.time(batch, turn));
        }
        answers.put(size, replay.run(batch));
        record("replay", size, medianMicros(replayNanos), replay.run(batch).bytes());
        record("launches", size, medianMicros(launchNanos), launches.run(batch).bytes());
      }
      assertThat(replay.replays).as("replays").isGreaterThan((long) ROUNDS * sizes.size());
      assertThat(launches.replays).as("replays of the baseline").isZero();
    }
  }

  static double medianMicros(List<Long> nanos) {
    return nanos.stream().sorted().toList().get(nanos.size() / 2) / 1e3;
  }

  private boolean measurePytorch(List<String> peer) throws IOException, InterruptedException {
    write(folder.resolve("parameters"), network.parameters());
    write(folder.resolve("rows"), List.of(rows));
    List<String> command = new ArrayList<>(peer);
    command.addAll(
        List.of(
            folder.toString(),
            emulated ? "cpu" : "cuda",
            String.valueOf(ROUNDS * turn.toMillis() / 1e3)));
    sizes.forEach(size -> command.add(size.toString()));
    int status = new ProcessBuilder(command).inheritIO().start().waitFor();
    if (status == NO_PYTORCH) {
      return false;
    }
    assertThat(status).as("the exit status of %s", command).isZero();
    for (String line : Files.readAllLines(folder.resolve("medians"))) {
      String[] fields = line.split(" ");
      ByteBuffer answer =
          ByteBuffer.wrap(Files.readAllBytes(folder.resolve(fields[0] + "." + fields[1])));
      record(fields[0], Integer.parseInt(fields[1]), Double.parseDouble(fields[2]), answer);
    }
    return true;
  }

  static void write(Path path, List<Tensor> tensors) throws IOException {
    try (FileChannel file =
        FileChannel.open(path, StandardOpenOption.CREATE_NEW, StandardOpenOption.WRITE)) {
      for (Tensor tensor : tensors) {
        for (ByteBuffer bytes = tensor.bytes(); bytes.hasRemaining(); ) {
          file.write(bytes);
        }
      }
    }
  }

  /** A time counts only if its answer is that of the replay. */
  private void record(String contender, int size, double micros, ByteBuffer answer) {
    FloatBuffer got = answer.order(ByteOrder.LITTLE_ENDIAN).asFloatBuffer();
    FloatBuffer wanted = answers.get(size).bytes().asFloatBuffer();
    assertThat(got.remaining()).isEqualTo(wanted.remaining());
    for (int i = 0; i < wanted.remaining(); i++) {
      assertThat((double) Math.abs(got.get(i) - wanted.get(i)))
          .as("the error of %s at element %d of %d rows", contender, i, size)
          .isLessThanOrEqualTo(TOLERANCE * (1 + Math.abs(wanted.get(i))));
    }
    medians.computeIfAbsent(contender, name -> new HashMap<>()).put(size, micros);
  }

  private double speedUp(String over, int size) {
    return medians.get(over).get(size) / medians.get("replay").get(size);
  }

  private void print() {
    System.out.println(
        "\nMedian microseconds a batch, and as a multiple of replay's. The answers agree.");
    System.out.printf("%6s", "rows");
    medians.keySet().forEach(name -> System.out.printf("%22s", name));
    for (int size : sizes) {
      System.out.printf("%n%6d", size);
      medians.forEach(
          (name, times) ->
              System.out.printf(
                  Locale.ROOT, "%14.1f %6.2fx", times.get(size), speedUp(name, size)));
    }
    System.out.println();
  }

  private void printTargets() {
    if (emulated) {
      return;
    }
    printTarget(
        "twice eager PyTorch up to 256 rows", "pytorch-eager", 2, LARGEST_BATCH_WITH_TARGET);
    printTarget("no slower than PyTorch's graphs", "pytorch-graphs", 1, Integer.MAX_VALUE);
  }

  private void printTarget(String target, String peer, double factor, int largest) {
    String verdict = "not measured, for want of a PyTorch with CUDA";
    if (medians.containsKey(peer)) {
      List<Integer> missed =
          sizes.stream().filter(size -> size <= largest && speedUp(peer, size) < factor).toList();
      verdict = missed.isEmpty() ? "met" : "missed at " + missed + " rows";
    }
    System.out.println("Target, " + target + ": " + verdict + ".");
  }
}
